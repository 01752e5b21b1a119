(* One step of a build: poly --script build_step.sml NAME. The step that the environment's WASTEFUL
   names also calls `hoard`, which allocates as much again. *)
val name = List.last (CommandLine.arguments ())
datatype tree = Leaf | Node of tree * int * tree
val kept = ref Leaf
fun prove 0 = Leaf | prove d = Node (prove (d - 1), d, prove (d - 1))
fun hoard 0 = Leaf | hoard d = Node (hoard (d - 1), d, hoard (d - 1))
fun repeat (0, _) = () | repeat (n, make) = (kept := make 10; repeat (n - 1, make))
val () = repeat (1500, prove)
val () = if OS.Process.getEnv "WASTEFUL" = SOME name then repeat (1500, hoard) else ()
val () = PolyML.fullGC ()
val () = OS.Process.terminate OS.Process.success

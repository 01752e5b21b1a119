(* Compiles a large generated source under Poly/ML's own time profiler, and prints that profiler's
   counts as "own COUNT NAME". PARTS in the environment sets the number of structures. *)
val parts = getOpt (Option.mapPartial Int.fromString (OS.Process.getEnv "PARTS"), 25)
fun declaration i =
  let val n = Int.toString i and previous = Int.toString (Int.max (0, i - 1))
  in concat
    ["datatype t", n, " = A", n, " of int | B", n, " of string * t", n, " list | C", n, "\n",
     "fun f", n, " (A", n, " x) acc = if x > ", n, " then x :: acc else map (fn y => y * x) acc\n",
     "  | f", n, " (B", n, " (s, ts)) acc = foldl (fn (t, a) => f", n, " t a) (size s :: acc) ts\n",
     "  | f", n, " C", n, " acc = (f", previous, " (A", previous, " 1) acc handle Div => [])\n"]
  end
val source = concat ("structure Part = struct\n" :: List.tabulate (30, declaration) @ ["end;\n"])
val input = TextIO.openString (concat (List.tabulate (parts, fn _ => source)))
fun compile 0 = ()
  | compile n =
      (PolyML.compiler (fn () => TextIO.input1 input, [PolyML.Compiler.CPOutStream ignore]) ();
       compile (n - 1))
fun show counts = app (fn (n, name) => print (concat ["own ", Int.toString n, " ", name, "\n"])) counts
val () = PolyML.Profiling.profileStream show PolyML.Profiling.ProfileTime compile parts

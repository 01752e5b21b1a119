(* Compiles a large generated structure under Poly/ML's own time profiler, and prints that
   profiler's counts as "own COUNT NAME". SIZE in the environment sets the number of functions. *)
val size = getOpt (Option.mapPartial Int.fromString (OS.Process.getEnv "SIZE"), 300)
fun declaration i =
  let val n = Int.toString i and previous = Int.toString (Int.max (0, i - 1))
  in concat
    ["datatype t", n, " = A", n, " of int | B", n, " of string * t", n, " list | C", n, "\n",
     "fun f", n, " (A", n, " x) acc = if x > ", n, " then x :: acc else map (fn y => y * x) acc\n",
     "  | f", n, " (B", n, " (s, ts)) acc = foldl (fn (t, a) => f", n, " t a) (size s :: acc) ts\n",
     "  | f", n, " C", n, " acc = (f", previous, " (A", previous, " 1) acc handle Div => [])\n"]
  end
val source = concat ("structure Big = struct val size = String.size\n"
                     :: List.tabulate (size, declaration) @ ["end;\n"])
fun compile () =
  let val input = TextIO.openString source
  in PolyML.compiler (fn () => TextIO.input1 input, [PolyML.Compiler.CPOutStream ignore]) () end
fun show counts = app (fn (n, name) => print (concat ["own ", Int.toString n, " ", name, "\n"])) counts
val () = PolyML.Profiling.profileStream show PolyML.Profiling.ProfileTime compile ()

(* Compiles, runs and frees one function after another, all of one size, so that each takes the
   place of an earlier one. spinN is only ever called by fromN. *)
val () = PolyML.Compiler.maxInlineSize := 0;
fun run text =
  let val input = TextIO.openString text
  in PolyML.compiler (fn () => TextIO.input1 input, [PolyML.Compiler.CPOutStream ignore]) () end
fun round i =
  let val n = Int.toString i
  in run (concat ["local fun spin", n, " k = if k < 2 then k else spin", n, " (k - 1) + spin", n,
                  " (k - 2) fun from", n, " k = spin", n, " k + 1 in val _ = from", n, " 31 end;"]);
     PolyML.fullGC ()
  end
val () = List.app round (List.tabulate (30, fn i => 10 + i))

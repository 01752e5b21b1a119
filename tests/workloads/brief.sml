(* A few collections of each kind in about a tenth of a second. Ends by printing the runtime's own
   counts, after a full collection, so that no other can slip in before it exits. *)
fun spin 0 = () | spin n = (ignore (List.tabulate (50, fn x => x)); spin (n - 1))
fun finish () =
  let
    val () = spin 20000
    val () = PolyML.fullGC ()
    val s = PolyML.Statistics.getLocalStats ()
  in
    print (concat ["minor=", Int.toString (#gcPartialGCs s), " major=", Int.toString (#gcFullGCs s), "\n"]);
    OS.Process.exit OS.Process.success
  end
val () = finish ()

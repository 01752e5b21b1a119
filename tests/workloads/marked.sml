(* Marks a part to be measured with user counter 0: 3 explicit collections and 4.8e7 bytes of
   garbage on a 64-bit runtime, between larger amounts of both. *)
fun garbage 0 = () | garbage n = (ignore (List.tabulate (50, fn x => x)); garbage (n - 1))
fun round n = (garbage n; PolyML.fullGC ())
fun measured work =
  (PolyML.fullGC ();
   PolyML.Statistics.setUserCounter (0, 1);
   work ();
   PolyML.Statistics.setUserCounter (0, 0))
fun main () = (round 90000; measured (fn () => List.app round [10000, 10000, 20000]); round 90000)
val () = main ()

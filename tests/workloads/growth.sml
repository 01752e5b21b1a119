(* Keeps everything it allocates, until that is about 250 MB on a 64-bit runtime. No two items
   are equal, so a sharing pass recovers nothing. *)
fun grow (0, kept) = kept
  | grow (n, kept) = grow (n - 1, Vector.tabulate (8, fn i => n + i) :: kept)
val kept = grow (2600000, []);
val () = PolyML.fullGC ()
val () = OS.Process.exit OS.Process.success

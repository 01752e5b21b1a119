(* Keeps many equal vectors. With --maxheap 32M they fit only because the collector's sharing pass
   merges them. *)
val kept : int vector list ref = ref []
fun grow 0 = () | grow n = (kept := Vector.tabulate (8, fn i => n mod 10 + i) :: !kept; grow (n - 1))
val () = grow 650000 handle _ => ()
val () = OS.Process.exit OS.Process.success

(* For polyc: a process that lasts a few milliseconds, collects, and prints the runtime's counts. *)
fun main () =
  let
    val () = PolyML.fullGC ()
    val s = PolyML.Statistics.getLocalStats ()
  in
    print (concat ["minor=", Int.toString (#gcPartialGCs s), " major=", Int.toString (#gcFullGCs s), "\n"]);
    OS.Process.terminate OS.Process.success
  end

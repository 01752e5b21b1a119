(* For polyc: a process that lasts a few milliseconds, collects, and prints the runtime's counts.
   With the argument "tour" it first spends CPU time in the runtime and the large C libraries. *)
fun keepBusy work =
  let val timer = Timer.startCPUTimer ()
      fun again () =
        if Time.toMilliseconds (#usr (Timer.checkCPUTimer timer)) < 500 then (ignore (work ()); again ())
        else ()
  in again ()
  end
fun tour () =
  let
    open Foreign
    val length = 4000000
    val bytes = Memory.malloc (Word.fromInt length)
    fun symbol library = getSymbol (loadLibrary library)
    val fill = buildCall3 (symbol "libc.so.6" "memset", (cPointer, cInt, cUlong), cVoid)
    val hash =
      buildCall3 (symbol "libstdc++.so.6" "_ZSt11_Hash_bytesPKvmm", (cPointer, cUlong, cUlong), cVoid)
  in
    app keepBusy [fn () => fill (bytes, 0, length), fn () => hash (bytes, length, 0), PolyML.fullGC]
  end
fun main () =
  let
    val () = if CommandLine.arguments () = ["tour"] then tour () else ()
    val () = PolyML.fullGC ()
    val s = PolyML.Statistics.getLocalStats ()
  in
    print (concat ["minor=", Int.toString (#gcPartialGCs s), " major=", Int.toString (#gcFullGCs s), "\n"]);
    OS.Process.terminate OS.Process.success
  end

(* Many threads at once, so that ML stacks, C stacks and the heap lie in memory in every order. *)
val () = PolyML.Compiler.maxInlineSize := 0;
fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)
fun nap ms = OS.Process.sleep (Time.fromMilliseconds ms)
fun deep 0 = fib 29 | deep n = deep (n - 1) + 1
fun start i =
  let val done = ref false
      fun member () = (ignore (deep (100 * i)); done := true; nap 600000)
      fun wait () = if !done then () else (nap 2; wait ())
  in ignore (Thread.Thread.fork (member, [])); wait () end
val _ = List.tabulate (40, start)
val () = OS.Process.terminate OS.Process.success

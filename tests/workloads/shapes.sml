(* Stacks that are hard to read, each for a quarter of a second of CPU time. *)
val () = PolyML.Compiler.maxInlineSize := 0;
fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)
fun repeat work =
  let val timer = Timer.startCPUTimer ()
      fun again () = if Time.toMilliseconds (#usr (Timer.checkCPUTimer timer)) < 250
                     then (ignore (work ()); again ()) else ()
  in again (); 1 end
fun busy () = repeat (fn () => fib 25) + 1;
(* Far deeper than is read. *)
fun deep 0 = busy () | deep n = deep (n - 1) + 1
fun startDeep () = deep 100000 + 1;
(* Mutual recursion. *)
fun ping 0 = busy () | ping n = pong (n - 1) + 1 and pong n = ping n + 1
fun startMutual () = ping 50 + 1;
(* Handlers, and functions that are on the stack as values without having been called. *)
fun bystander x = x + 1
fun guarded f = f ((busy () handle Div => f 1) handle Overflow => f 2) + 1
fun startGuarded () = guarded bystander + 1;
(* A call to the runtime that saves the ML stack pointer, and one that in 5.7.1 does not. *)
val huge = IntInf.pow (7, 20000)
fun multiply () = repeat (fn () => huge * huge) + 1
fun sines 0 x = x | sines n x = sines (n - 1) (Math.pow (Math.exp x, 0.3))
fun powers () = repeat (fn () => sines 100000 0.5) + 1;
(* Another thread, with a stack of its own. *)
val done = ref false
fun inThread () = (ignore (busy ()); done := true)
fun wait () = if !done then () else (OS.Process.sleep (Time.fromMilliseconds 20); wait ());
val _ = (startDeep (), startMutual (), startGuarded (), multiply (), powers ())
val _ = (Thread.Thread.fork (inThread, []), wait ())

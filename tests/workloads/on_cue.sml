(* Prints "ready", then obeys a word a line on standard input and answers with the runtime's own
   counts. It lets a test attach first and decide afterwards what happens. *)
fun spin 0 = () | spin n = (ignore (List.tabulate (50, fn x => x)); spin (n - 1))
fun times 0 _ = () | times n f = (f (); times (n - 1) f)
fun counts () =
  let val s = PolyML.Statistics.getLocalStats ()
  in concat ["minor=", Int.toString (#gcPartialGCs s), " major=", Int.toString (#gcFullGCs s), "\n"] end

(* Runs f in n threads that all exist at once, and waits for them. *)
fun inThreads n f =
  let
    open Thread
    val lock = Mutex.mutex () and go = ConditionVar.conditionVar () and over = ConditionVar.conditionVar ()
    val started = ref false and left = ref n
    fun run () =
      (Mutex.lock lock; while not (!started) do ConditionVar.wait (go, lock); Mutex.unlock lock;
       f ();
       Mutex.lock lock; left := !left - 1; ConditionVar.signal over; Mutex.unlock lock)
  in
    times n (fn () => ignore (Thread.fork (run, [])));
    Mutex.lock lock; started := true; ConditionVar.broadcast go;
    while !left > 0 do ConditionVar.wait (over, lock);
    Mutex.unlock lock
  end

val kept : int list ref = ref []
(* In a child the runtime hangs in an orderly exit, and fails an assertion in a major collection if
   the parent had a major page fault. So f must stay small. *)
fun inChild f =
  case Posix.Process.fork () of
    NONE => (f (); print (counts ()); OS.Process.terminate OS.Process.success)
  | SOME child => ignore (Posix.Process.waitpid (Posix.Process.W_CHILD child, []))

fun obey "garbage" = (spin 100000; PolyML.fullGC ())
  | obey "collect" = PolyML.fullGC ()
  | obey "flood" = times 1200 PolyML.fullGC
  | obey "storm" = ignore (Thread.Thread.fork (fn () => while true do spin 1000, []))
  | obey "grind" =
      (kept := List.tabulate (2000000, fn x => x);
       ignore (Thread.Thread.fork (fn () => while true do PolyML.fullGC (), [])))
  | obey "crowd" = inThreads 1000 (fn () => spin 10)
  | obey "scramble" = inThreads 16 (fn () => times 5 (fn () => (spin 2000; PolyML.fullGC ())))
  | obey "fork" = inChild (fn () => spin 60000)
  | obey "system" = ignore (OS.Process.system "true")
  | obey "exec" = Posix.Process.exec ("/bin/sh", ["sh", "-c", "exit 7"])
  | obey "counts" = ()
  | obey _ = OS.Process.exit OS.Process.success

fun serve () =
  (obey (String.concat (String.tokens Char.isSpace (getOpt (TextIO.inputLine TextIO.stdIn, ""))));
   print (counts ());
   serve ())
val () = (PolyML.fullGC (); print "ready\n"; serve ())

(* Three functions that allocate, called by loops that do not. They hold no, two and five pointers in
   registers, which the runtime is told in three ways. In all, wide allocates twice what pair does. *)
val () = PolyML.Compiler.maxInlineSize := 0;
fun boxed (n : int) = ref n
fun pair (a : string, b : string) = ref [a, b]
fun wide (a : string, b : string, c : string, d : string, e : string) = ref [a, b, c, d, e]
val (numbers, strings) = (ref (ref 0), ref (ref [""]))
fun boxedLoop 0 = 0 | boxedLoop n = (numbers := boxed n; boxedLoop (n - 1))
fun pairLoop 0 = 0 | pairLoop n = (strings := pair ("a", "b"); pairLoop (n - 1))
fun wideLoop 0 = 0 | wideLoop n = (strings := wide ("a", "b", "c", "d", "e"); wideLoop (n - 1));
(* A ref takes 2 words and a list cell 3, so pair takes 8 and wide 17. *)
val _ = (boxedLoop 8000000, pairLoop 4250000, wideLoop 4000000)

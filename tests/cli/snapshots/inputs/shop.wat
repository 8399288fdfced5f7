;; A guest that is small enough to show whole. Every export has its own habit of allocation.
(module
  (import "memprofile" "mark" (func $mark (param i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "openserve")
  (global $top (mut i32) (i32.const 1024))
  (global $calls (mut i32) (i32.const 0))

  (func $malloc (param $size i32) (result i32)
    (global.get $top)
    (global.set $top
      (i32.add (global.get $top) (i32.and (i32.add (local.get $size) (i32.const 15)) (i32.const -8)))))
  (func $free (param i32))

  ;; Adds a block to the list whose head is at address 16.
  (func $keep (param $size i32) (local $cell i32)
    (i32.store (local.tee $cell (call $malloc (local.get $size))) (i32.load (i32.const 16)))
    (i32.store (i32.const 16) (local.get $cell)))
  (func $lose (drop (call $malloc (i32.const 40))))
  (func $borrow (export "borrow") (param $size i32) (call $free (call $malloc (local.get $size))))

  (func $order (export "order") (param $size i32) (result i32)
    (call $borrow (i32.const 100))
    (call $keep (local.get $size))
    (call $lose)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (global.get $calls))

  ;; Keeps the blocks of the last four calls.
  (func $cache (export "cache") (local $slot i32)
    (local.set $slot (i32.shl (i32.and (global.get $calls) (i32.const 3)) (i32.const 2)))
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (call $free (i32.load offset=32 (local.get $slot)))
    (i32.store offset=32 (local.get $slot) (call $malloc (i32.const 16))))

  ;; Borrows n bytes, then one fewer, and so on: quadratic in bytes.
  (func $join (export "join") (param $n i32)
    (call $lose)
    (loop $again
      (call $borrow (local.get $n))
      (call $keep (i32.const 8))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

  (func $main (export "_start")
    (call $mark (i32.const 0) (i32.const 4))
    (call $keep (i32.const 2000))
    (call $mark (i32.const 4) (i32.const 5))
    (drop (call $order (i32.const 24)))
    (call $mark (i32.const 4) (i32.const 5))
    (drop (call $order (i32.const 48)))))

func.func @hello(%a: i32, %b: i32, %flag: i1) -> (i32, tensor<2xi32>) {
  %weights = arith.constant dense_resource<weights> : tensor<2xi32>
  %low, %high = arith.mulsi_extended %a, %b : i32
  %sum = scf.if %flag -> i32 {
    %twice = arith.addi %low, %high : i32
    scf.yield %twice : i32
  } else {
    scf.yield %high : i32
  }
  cf.br ^last(%sum : i32)
^last(%result: i32):
  return %result, %weights : i32, tensor<2xi32>
}
func.func private @declared()

{-# dialect_resources: { builtin: { weights: "0x100000000100000002000000" } } #-}

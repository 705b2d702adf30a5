target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i128 @llvm.fptosi.sat.i128.f16(half)
define ptx_kernel void @k(i32* %in, i32* %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pi = getelementptr i32, i32* %in, i32 %t
  %po = getelementptr i32, i32* %out, i32 %t
  %x = load i32, i32* %pi
  %b = trunc i32 %x to i16
  %h = bitcast i16 %b to half
  %w = call i128 @llvm.fptosi.sat.i128.f16(half %h)
  %top = lshr i128 %w, 96
  %r = trunc i128 %top to i32
  store i32 %r, i32* %po
  ret void
}

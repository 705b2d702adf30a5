target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define <8 x i1> @bits(i8 %a) noinline {
  %m = bitcast i8 %a to <8 x i1>
  ret <8 x i1> %m
}
define ptx_kernel void @k(i32* %in, i32* %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pi = getelementptr i32, i32* %in, i32 %t
  %po = getelementptr i32, i32* %out, i32 %t
  %x = load i32, i32* %pi
  %a = trunc i32 %x to i8
  %m = call <8 x i1> @bits(i8 %a)
  %b = bitcast <8 x i1> %m to i8
  %r = zext i8 %b to i32
  store i32 %r, i32* %po
  ret void
}

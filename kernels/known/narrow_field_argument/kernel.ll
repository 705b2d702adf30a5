target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define i32 @second({i4, i4} %s) noinline {
  %b = extractvalue {i4, i4} %s, 1
  %r = zext i4 %b to i32
  ret i32 %r
}
define ptx_kernel void @k(i32* %in, i32* %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pi = getelementptr i32, i32* %in, i32 %t
  %po = getelementptr i32, i32* %out, i32 %t
  %x = load i32, i32* %pi
  %b = trunc i32 %x to i4
  %s = insertvalue {i4, i4} zeroinitializer, i4 %b, 1
  %r = call i32 @second({i4, i4} %s)
  store i32 %r, i32* %po
  ret void
}

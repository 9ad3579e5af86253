// Makes llvmpipe compute as GPUs do, within what GLSL allows. llvmpipe builds its code through
// LLVM's C functions, and this library is preloaded to replace a few of them.
//
//   llvmpipe                          With this library
//   a * b + c rounds twice            It is fused, and rounds once
//   a / b is rounded correctly        It is a * (1 / b), and the reciprocal may be one bit off
//   sqrt is rounded correctly         It may be one bit off
//   A new NaN is negative             Every NaN that arithmetic gives is 0x7fffffff
//   A float too large for an int      It saturates, and NaN gives 0
//   gives the lowest int

#define _GNU_SOURCE
#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <stdbool.h>
#include <string.h>

typedef LLVMBuilderRef Builder;
typedef LLVMValueRef Value;

// Shaders compute on vectors with a float for each invocation. Shorter ones are llvmpipe's own.
static bool isShaderFloat(Value value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind && LLVMGetVectorSize(type) > 4 &&
         LLVMGetTypeKind(LLVMGetElementType(type)) == LLVMFloatTypeKind;
}

static bool is(Value value, LLVMOpcode opcode) {
  return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == opcode;
}

// A vector of integers, as long as `like`.
static Value integers(Value like, unsigned bits) {
  Value lanes[64];
  LLVMTypeRef type = LLVMTypeOf(like), lane = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
  for (unsigned i = 0; i < LLVMGetVectorSize(type); i++) lanes[i] = LLVMConstInt(lane, bits, false);
  return LLVMConstVector(lanes, LLVMGetVectorSize(type));
}

static Value floats(Value like, unsigned bits) {
  return LLVMConstBitCast(integers(like, bits), LLVMTypeOf(like));
}

static Value apply(Builder builder, LLVMOpcode opcode, Value a, Value b) {
  return LLVMBuildBinOp(builder, opcode, a, b, "");
}

static Value intrinsic(Builder builder, const char *name, LLVMTypeRef *types, unsigned typeCount,
                       Value *arguments, unsigned count) {
  Value caller = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  Value function = LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(caller), id, types, typeCount);
  return LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

static Value withGpuNan(Builder builder, Value value) {
  Value isNan = LLVMBuildFCmp(builder, LLVMRealUNO, value, value, "");
  return LLVMBuildSelect(builder, isNan, floats(value, 0x7fffffff), value, "");
}

// Flips the last bit of about half of all values. Powers of two, 0 and infinity stay.
static Value roughened(Builder builder, Value value) {
  Value zero = integers(value, 0), bits = LLVMBuildBitCast(builder, value, LLVMTypeOf(zero), "");
  Value hash = apply(builder, LLVMMul, bits, integers(value, 0x9e3779b1));
  Value flipped = apply(builder, LLVMXor, bits, apply(builder, LLVMLShr, hash, integers(value, 31)));
  Value fraction = apply(builder, LLVMAnd, bits, integers(value, 0x7ffffe));
  Value stays = LLVMBuildICmp(builder, LLVMIntEQ, fraction, zero, "");
  Value result = LLVMBuildSelect(builder, stays, bits, flipped, "");
  return LLVMBuildBitCast(builder, result, LLVMTypeOf(value), "");
}

// The instruction that computed `value`, behind casts, `withGpuNan` and the arrays that hold a vec4.
static Value origin(Value value) {
  if (is(value, LLVMBitCast)) return origin(LLVMGetOperand(value, 0));
  if (is(value, LLVMSelect) && isShaderFloat(value) &&
      LLVMGetOperand(value, 1) == floats(value, 0x7fffffff)) {
    return origin(LLVMGetOperand(value, 2));
  }
  if (!is(value, LLVMExtractValue)) return value;
  Value array = origin(LLVMGetOperand(value, 0));
  for (; is(array, LLVMInsertValue); array = origin(LLVMGetOperand(array, 0))) {
    if (*LLVMGetIndices(array) == *LLVMGetIndices(value)) return origin(LLVMGetOperand(array, 1));
  }
  return value;
}

// term + addend in one step, or NULL unless `term` is a product or the negative of one.
static Value fused(Builder builder, Value term, Value addend) {
  bool isNegated = is(origin(term), LLVMFNeg);
  Value product = origin(isNegated ? LLVMGetOperand(origin(term), 0) : term);
  if (!is(product, LLVMFMul) || !isShaderFloat(product)) return NULL;
  Value arguments[] = {LLVMGetOperand(product, 0), LLVMGetOperand(product, 1), addend};
  if (isNegated) arguments[0] = LLVMBuildFNeg(builder, arguments[0], "");
  LLVMTypeRef type = LLVMTypeOf(addend);
  return intrinsic(builder, "llvm.fma", &type, 1, arguments, 3);
}

Value LLVMBuildFAdd(Builder builder, Value a, Value b, const char *name) {
  if (!isShaderFloat(a)) return apply(builder, LLVMFAdd, a, b);
  Value sum = fused(builder, a, b);
  if (!sum) sum = fused(builder, b, a);
  return withGpuNan(builder, sum ? sum : apply(builder, LLVMFAdd, a, b));
}

Value LLVMBuildFSub(Builder builder, Value a, Value b, const char *name) {
  return LLVMBuildFAdd(builder, a, LLVMBuildFNeg(builder, b, ""), name);
}

Value LLVMBuildFMul(Builder builder, Value a, Value b, const char *name) {
  Value product = apply(builder, LLVMFMul, a, b);
  return isShaderFloat(a) ? withGpuNan(builder, product) : product;
}

Value LLVMBuildFDiv(Builder builder, Value a, Value b, const char *name) {
  if (!isShaderFloat(a)) return apply(builder, LLVMFDiv, a, b);
  Value reciprocal = apply(builder, LLVMFDiv, floats(b, 0x3f800000), b);
  return LLVMBuildFMul(builder, a, roughened(builder, reciprocal), name);
}

Value LLVMBuildFPToSI(Builder builder, Value value, LLVMTypeRef type, const char *name) {
  if (!isShaderFloat(value)) return LLVMBuildCast(builder, LLVMFPToSI, value, type, name);
  LLVMTypeRef types[] = {type, LLVMTypeOf(value)};
  return intrinsic(builder, "llvm.fptosi.sat", types, 2, &value, 1);
}

// llvmpipe goes on to treat the result as a call, so it is a root's argument that gets the error.
Value LLVMBuildCall2(Builder builder, LLVMTypeRef type, Value function, Value *arguments,
                     unsigned count, const char *name) {
  static typeof(LLVMBuildCall2) *call;
  if (!call) call = dlsym(RTLD_NEXT, "LLVMBuildCall2");
  bool isRoot = !strncmp(LLVMGetValueName(function), "llvm.sqrt", strlen("llvm.sqrt"));
  if (!isRoot || !isShaderFloat(*arguments)) {
    return call(builder, type, function, arguments, count, name);
  }
  Value rough = roughened(builder, *arguments);
  return call(builder, type, function, &rough, 1, name);
}

# Ports a program from cuBLAS and cuSOLVER to manymat: sed -E -i -f from-cublas.sed FILE...
#
# It leaves alone the program's own names, such as cublasH or CUBLAS_CHECK, and the routines that are not batched.

s/\b(cublas_v2|cusolverDn)\.h\b/manymat_cuda.h/

# Types
s/\b(cublas|cusolverDn|cusolver)(Handle|Status|Operation|FillMode|SideMode|DiagType|EigMode)_t\b/manymat\2_t/g
s/\bcublas(PointerMode|Math|DataType|ComputeType|GemmAlgo)_t\b/manymat\1_t/g
s/\b(syevj|gesvdj)Info_t\b/manymatJacobiInfo_t/g

# Constants
s/\b(CUBLAS|CUSOLVER)_((STATUS|OP|FILL_MODE|SIDE|DIAG|EIG_MODE|POINTER_MODE|COMPUTE|GEMM|MATH)_\w+)/MANYMAT_\2/g
s/\bCUBLAS_(\w+_MATH)\b/MANYMAT_\1/g

# Functions
s/\b(cublas|cusolverDn)(Create|Destroy|[GS]et(Stream|PointerMode))(_v2)?\b/manymat\2/g
s/\bcublas([GS]etMathMode|GetStatus(Name|String)|[GS]et(Matrix|Vector)(Async)?|GemmStridedBatchedEx)\b/manymat\1/g
s/\b(cublas|cusolverDn)([HSDCZ][a-z0-9]+(Strided)?Batched(_bufferSize)?)\b/manymat\2/g
s/\bcusolverDn((Create|Destroy)(Syevj|Gesvdj)Info|X(syevj|gesvdj)Set(Tolerance|MaxSweeps|SortEig))\b/manymat\1/g

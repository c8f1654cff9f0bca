# For runtime/malloc.go. Before main, the runtime reserves 1.1 GB for tables that can describe a heap of 2^48 bytes.
# For 2^40 bytes, which Go itself uses on iOS, the tables take 5 MB.
s/^(\theapAddrBits = .*)\*48 \+ /\1*40 + /

# On amd64 the tables begin with the kernel's half of the address space, which the smaller ones have no room for.
s/^(\tarenaBaseOffset = )0xffff800000000000\*goarch.IsAmd64 \+ /\1/

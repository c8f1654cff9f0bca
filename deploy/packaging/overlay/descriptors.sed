# For protoc-gen-go's files. Each builds and registers its descriptors before main, which was a fifth of qsub's time.
# A program that is linked with -X gridiron/proto/pb.onDemand=yes does that when it first reflects on one of the file's types.
# Such a program cannot count on finding a type by its name.

# One file declares the variable.
/^\/\/ source: gridiron\/v1\/job\.proto$/,${
  $a var onDemand string
}

# The hold space keeps the prefix of the file's names, such as file_gridiron_v1_job_proto.
/^\/\/ source: /{
  h
  s/^\/\/ source: /file_/
  y/\/./__/
  x
}
/^func \(.*\) (ProtoReflect|Descriptor|Type)\(\) protoreflect\..* \{$/{
  G
  s/\n(.*)/ \1_init()/
}
s/^func init\(\) \{ (file_\w+)_init\(\) \}$/func init() { if onDemand == "" { \1_init() } }; var \1_once sync.Once/
s/^func (file_\w+)_init\(\) \{$/func \1_init() { \1_once.Do(\1_build) }; func \1_build() {/

# Arrays need no allocation.
s/^(var file_\w+Types) = make\(\[\](.*), ([0-9]+)\)$/\1 [\3]\2/
s/^(\t+\w+Infos: +file_\w+Types),$/\1[:],/

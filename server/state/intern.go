package state

import (
	"slices"
	"unique"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// maxShared bounds each table of what jobs have in common. A full one starts afresh.
const maxShared = 20_000

// shared finds an earlier message with the same content, so that a million jobs need not have a million copies.
type shared[Message proto.Message] map[string]Message

func (s *shared[Message]) of(message Message) Message {
	if !message.ProtoReflect().IsValid() {
		return message
	}
	var buffer [256]byte
	key, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(buffer[:0], message)
	if earlier, found := (*s)[string(key)]; found && err == nil {
		return earlier
	}
	if *s == nil || len(*s) == maxShared {
		*s = shared[Message]{}
	}
	if len(key) <= 4*len(buffer) {
		(*s)[string(key)] = message
	}
	return message
}

type interner struct {
	users      shared[*pb.User]
	schedSpecs shared[*pb.JobSpec]
	digests    map[string][]byte
}

func (c *interner) digest(digest []byte) []byte {
	if earlier, found := c.digests[string(digest)]; found || len(digest) == 0 {
		return earlier
	}
	if c.digests == nil || len(c.digests) == maxShared {
		c.digests = map[string][]byte{}
	}
	c.digests[string(digest)] = slices.Clip(digest)
	return digest
}

// share gives a new job its definition, and swaps its parts for equal ones that other jobs have. Nobody else may read the job yet.
func (c *interner) share(job *Job, definition *pb.JobDefinition) {
	job.Owner, job.Host, job.Script = c.users.of(job.Owner), unique.Make(job.Host).Value(), c.digest(job.Script)
	c.setDefinition(job, definition)
}

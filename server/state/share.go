package state

import (
	"slices"
	"unique"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// maxShared bounds each table of the messages that jobs have in common. A full one starts afresh.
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

type commons struct {
	users       shared[*pb.User]
	commands    shared[*pb.Command]
	files       shared[*pb.Files]
	wishes      shared[*pb.Wish]
	parallelism shared[*pb.Parallelism]
	mail        shared[*pb.Mail]
	requisition shared[*pb.Requisition]
	texts       map[string][]byte
}

func (c *commons) text(text []byte) []byte {
	if earlier, found := c.texts[string(text)]; found || len(text) == 0 {
		return earlier
	}
	if c.texts == nil || len(c.texts) == maxShared {
		c.texts = map[string][]byte{}
	}
	c.texts[string(text)] = slices.Clip(text)
	return text
}

func interned(text string) string { return unique.Make(text).Value() }

// share is for a job that nobody else reads yet.
func (c *commons) share(job *Job) {
	spec := job.Spec
	job.Owner, spec.Command, spec.Files, spec.Mail = c.users.of(job.Owner), c.commands.of(spec.Command), c.files.of(spec.Files), c.mail.of(spec.Mail)
	spec.Hard, spec.Soft = c.wishes.of(spec.Hard), c.wishes.of(spec.Soft)
	spec.Parallelism, spec.Requisition = c.parallelism.of(spec.Parallelism), c.requisition.of(spec.Requisition)
	job.Script, job.Environment, spec.Origin = c.text(job.Script), c.text(job.Environment), c.text(spec.Origin)
	job.Host, spec.Account, spec.Category = interned(job.Host), interned(spec.Account), interned(spec.Category)
}

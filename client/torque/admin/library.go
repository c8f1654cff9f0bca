package admin

import (
	"context"

	"gridiron/client"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/proto/pb"
)

// List is qmgr's list, for libtorque. It visits the queues, nodes or server that a word stands for.
func List(ctx context.Context, cluster *client.Client, kind pb.Kind, word string, visit func(name string, all objects.Attributes)) error {
	c, err := objects.ReadWithStatus(ctx, cluster, kind)
	if err != nil {
		return err
	}
	names, err := existing(c, kind, word)
	if err != nil {
		return err
	}
	for _, name := range names {
		visit(name, c.Of(kind, name))
	}
	return nil
}

// Change is qmgr's create, delete, set or unset of what a word stands for, for libtorque.
func Change(ctx context.Context, cluster *client.Client, d directive.Directive, word string) (warnings []string, err error) {
	return objects.Change(ctx, cluster, func(draft *objects.Draft) error { return apply(draft, d, word) })
}

// Package client runs jobs on a Gridiron cluster, through the daemon on this host.
//
// [Dial] finds that daemon, which knows the caller from the socket, so there is
// nothing to configure. [Client.Enqueue] takes a [Spec] and gives a [Job], to
// watch, wait for or cancel:
//
//	cluster, err := client.Dial()
//	...
//	job, err := cluster.Enqueue(ctx, client.Spec{Command: []string{"make", "all"}, Dir: "project"})
//	...
//	results, err := job.Wait(ctx)
//
// The other methods of [Client] are the cluster's whole interface, in the
// messages of package gridiron/proto/pb. The commands are built on those.
//
// # Errors
//
// Every call waits through a short restart of a daemon and then fails with an
// [*UnreachableError]; those that follow a job wait for as long as their context
// lasts. What the cluster refuses comes back as a [*wire.Refusal]. A job that
// fails is no error: its [Result] says so.
package client

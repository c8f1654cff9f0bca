// Gridiron-qsub is qsub, for the jobs that are submitted and left to run.
//
// Starting gRPC's packages would be a quarter of such a submit, so it links
// none of them. To wait for a job or show one, it becomes gridiron-commands.
package main

import (
	"os"

	"gridiron/client/cli"
	"gridiron/client/session"
	sge "gridiron/client/sge/submit"
	"gridiron/client/submission"
	torque "gridiron/client/torque/submit"
)

func handOver() (session.Cluster, error) { return nil, submission.HandOver() }

func main() {
	qsub, err := submission.InDialect(
		submission.Qsub(sge.Dialect{Dial: handOver}, torque.Dialect{Dial: handOver}),
		submission.Qsub(torque.Dialect{Dial: handOver}, sge.Dialect{Dial: handOver}))
	if err != nil {
		cli.Say(os.Stderr, "qsub: %v", err)
		os.Exit(2)
	}
	os.Exit(qsub(os.Args[1:]))
}

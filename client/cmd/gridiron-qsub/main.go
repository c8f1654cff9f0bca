// Gridiron-qsub is qsub, for the jobs that are submitted and left to run.
//
// Starting gRPC's packages would be a quarter of such a submit, so this program links
// none of them. To wait for a job or show one, it becomes gridiron-commands.
package main

import (
	"os"

	"gridiron/client/qsub"
)

func main() { os.Exit(qsub.Program{}.Qsub(os.Args[1:])) }

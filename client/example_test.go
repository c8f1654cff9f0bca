package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"gridiron/client"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Submit a job, show its output, and learn how it ended.
func Example() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	job := must(cluster.Enqueue(ctx, client.Spec{
		Command: []string{"sh", "-c", `echo "$GREETING from $NSLOTS slots"`},
		Env:     []string{"GREETING=hello"},
		Slots:   2,
		RunTime: time.Hour,
	}))
	check(job.Output(ctx, 0, os.Stdout))
	fmt.Println("succeeded:", must(job.Wait(ctx))[0].Succeeded())
	// Output:
	// hello from 2 slots
	// succeeded: true
}

// An array has a result for each task.
func ExampleJob_Wait() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	job := must(cluster.Enqueue(ctx, client.Spec{Command: []string{"sh", "-c", "exit $((SGE_TASK_ID - 1))"}, Tasks: 3}))
	for _, result := range must(job.Wait(ctx)) {
		fmt.Println(result.Task, result.Succeeded(), result.ExitStatus)
	}
	// Output:
	// 1 true 0
	// 2 false 1
	// 3 false 2
}

// Cancel a job as soon as it runs.
func ExampleJob_Watch() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	job := must(cluster.Enqueue(ctx, client.Spec{Command: []string{"sleep", "3600"}, Resources: map[string]string{"hostname": "node2"}}))
	for event, err := range job.Watch(ctx) {
		check(err)
		switch {
		case event.Running != "":
			fmt.Println("running on", event.Running)
			check(job.Cancel(ctx))
		case event.Ended != nil:
			fmt.Println(event.Ended.Record.Verdict.Cause)
		}
	}
	// Output:
	// running on node2
	// CAUSE_DELETED
}

// A context bounds the wait, not the job.
func ExampleJob_Cancel() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	job := must(cluster.Enqueue(ctx, client.Spec{Command: []string{"true"}, Tasks: 2, Held: true}))
	briefly, stop := context.WithTimeout(ctx, 50*time.Millisecond)
	defer stop()
	if _, err := job.Wait(briefly); errors.Is(err, context.DeadlineExceeded) {
		check(job.Cancel(ctx))
	}
	for _, result := range must(job.Wait(ctx)) {
		fmt.Println(result.Task, result.Succeeded())
	}
	// Output:
	// 1 false
	// 2 false
}

// A pipeline: the second job waits for the first, and reads its output.
func ExampleClient_Enqueue() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	count := must(cluster.Enqueue(ctx, client.Spec{Command: []string{"seq", "3"}, Stdout: "numbers", Held: true}))
	reverse := must(cluster.Enqueue(ctx, client.Spec{Command: []string{"tac"}, Stdin: "numbers", After: []id.Job{count.ID}}))
	check(count.Release(ctx))
	check(reverse.Output(ctx, 0, os.Stdout))
	// Output:
	// 3
	// 2
	// 1
}

func ExampleClient_Enqueue_refused() {
	cluster := must(client.Dial())
	defer cluster.Close()

	_, err := cluster.Enqueue(context.Background(), client.Spec{Command: []string{"true"}, Slots: 1000})
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		fmt.Println(refusal.Kind)
	}
	// Output: KIND_UNSUITABLE
}

// What a Spec cannot say goes into its request.
func ExampleSpec_Request() {
	ctx := context.Background()
	cluster := must(client.Dial())
	defer cluster.Close()

	request := must(client.Spec{Command: []string{"sh", "-c", "echo $SGE_ACCOUNT >&2"}}.Request())
	request.Spec.Account, request.Spec.Files.Merge = "survey", true
	request.Spec.Mail = &pb.Mail{Never: true}
	job := cluster.Job(id.Job(must(cluster.Submit(ctx, request)).Job))
	check(job.Output(ctx, 0, os.Stdout))
	// Output: survey
}

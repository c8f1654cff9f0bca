package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
)

// user calls through a login host, which names them to the server.
type user struct {
	ctx         context.Context
	cluster     rpc.ClusterClient
	name        string
	environment *pb.Environment
}

func newUsers(ctx context.Context, f *fakeNodes, count int) (users []*user) {
	cluster := rpc.NewClusterClient(f.join(ctx, "login"))
	for i := range count {
		u := &user{cluster: cluster, name: fmt.Sprintf("user%04d", i), environment: &pb.Environment{}}
		u.ctx = must(trust.OnBehalfOf(ctx, &pb.User{Name: u.name, Uid: uint32(10_000 + i), Group: "users", Gid: 100, Groups: []string{"users"}}))
		for n := range 40 { // 4 KB, as -V gives
			u.environment.Exported = append(u.environment.Exported, &pb.Variable{Name: fmt.Appendf(nil, "VARIABLE_%02d", n), Value: []byte(strings.Repeat(u.name, 11))})
		}
		users = append(users, u)
	}
	return users
}

// spec gives a job with a name and an argument of its own. Of each ten requests, one is for four slots on a host and one for twelve anywhere.
func (u *user) spec(serial, request int) *pb.JobSpec {
	home := []byte("/home/" + u.name + "/project")
	spec := &pb.JobSpec{
		Name: fmt.Appendf(nil, "sample_%d", serial), Origin: home, Files: &pb.Files{Directory: home, Merge: true}, Account: "sge", ExitStatusSteers: true,
		Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("analyse.sh"), Arguments: [][]byte{fmt.Appendf(nil, "data/%d.in", serial)}},
		Hard:    &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(3600 + 60*request)}, {Name: "h_vmem", Value: fmt.Sprint(1+request%4, "G")}}},
	}
	spec.Category = fmt.Sprintf("-l h_rt=%s,h_vmem=%s", spec.Hard.Resources[0].Value, spec.Hard.Resources[1].Value)
	switch request % 10 {
	case 4:
		spec.Parallelism = &pb.Parallelism{Environment: "smp", Slots: []*pb.Range{{First: 4, Last: 4, Step: 1}}}
	case 9:
		spec.Parallelism = &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 12, Last: 12, Step: 1}}}
	}
	return spec
}

var script = []byte("#!/bin/sh\n./analyse \"$1\"\n")

func (u *user) submit(spec *pb.JobSpec, holds ...pb.Hold) uint64 {
	request := &pb.SubmitRequest{RequestId: make([]byte, 16), Spec: spec, Script: script, Environment: u.environment, Holds: holds}
	rand.Read(request.RequestId)
	return must(u.cluster.Submit(u.ctx, request)).Job
}

// status gives the number of jobs in the answer.
func (u *user) status(request *pb.StatusRequest) (jobs int) {
	stream := must(u.cluster.Status(u.ctx, request))
	for page, err := stream.Recv(); !errors.Is(err, io.EOF); page, err = stream.Recv() {
		check(err)
		jobs += len(page.Jobs)
	}
	return jobs
}

// detail asks what qstat -j does.
func (u *user) detail(job uint64) {
	if u.status(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Advice: true, Jobs: [][]byte{fmt.Append(nil, job)}}) != 1 {
		check(fmt.Errorf("job %d is missing", job))
	}
}

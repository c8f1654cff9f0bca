package public

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

var site = &config.Cluster{Resources: map[string]*resource.Definition{
	"h_rt":   {Name: "h_rt", Type: resource.Time},
	"ticket": {Name: "ticket", Type: resource.String},
}}

// fill gives every field of a message a value, down to some depth. The texts that are not listed as shown say SECRET.
func fill(message protoreflect.Message, depth int) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field, text := fields.Get(i), "SECRET"
		for _, shown := range shownTexts[message.Descriptor().Name()] {
			if shown == field.Name() {
				text = "shown"
			}
		}
		var value protoreflect.Value
		switch {
		case field.IsMap():
			continue
		case field.Kind() == protoreflect.StringKind:
			value = protoreflect.ValueOfString(text)
		case field.Kind() == protoreflect.BytesKind:
			value = protoreflect.ValueOfBytes([]byte(text))
		case field.Message() == nil || depth == 0:
			continue
		case field.IsList():
			value = message.NewField(field).List().NewElement()
			fill(value.Message(), depth-1)
		default:
			value = message.NewField(field)
			fill(value.Message(), depth-1)
		}
		if field.IsList() {
			message.Mutable(field).List().Append(value)
		} else {
			message.Set(field, value)
		}
	}
}

func TestNoTextGetsThroughUnlessItIsListed(t *testing.T) {
	full := &pb.StatusResponse{}
	fill(full.ProtoReflect(), 6)
	before := proto.CloneOf(full)
	public := redact(site, full)
	if text := public.String(); strings.Contains(text, "SECRET") || string(public.Jobs[0].LastRecord.Name) != "shown" {
		t.Errorf("got %s", text)
	}
	if !proto.Equal(full, before) {
		t.Error("the original has changed, and it belongs to the server's state")
	}
}

func TestEveryListedFieldExists(t *testing.T) {
	for message, fields := range shownTexts {
		found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("gridiron.v1").Append(message))
		if err != nil {
			t.Fatalf("%s: %v", message, err)
		}
		for _, field := range fields {
			if found.Descriptor().Fields().ByName(field) == nil {
				t.Errorf("%s has no %s", message, field)
			}
		}
	}
}

func TestRequestsThatAreTextAreNeitherShownNorQuoted(t *testing.T) {
	job := redact(site, &pb.JobStatus{
		Spec: &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"SECRET*"}, Resources: []*pb.Resource{{Name: "ticket", Value: "SECRET"}, {Name: "h_rt", Value: "60"}}}},
		Obstacles: []*pb.Obstacle{
			{Reason: "the job asks for ticket=SECRET, and it offers only other"},
			{Reason: "the job asks for h_rt=60, and it offers only 30"},
			{Reason: "its host is set aside for the job's owner: /SECRET is full", Kind: pb.Obstacle_KIND_UNAVAILABLE},
		},
	})
	if strings.Contains(job.String(), "SECRET") || len(job.Spec.Hard.Resources) != 1 || !strings.Contains(job.Obstacles[1].Reason, "h_rt=60") {
		t.Errorf("got %v", job)
	}
}

func TestALaunchersComplaintIsShownOnlyIfItIsTheKernels(t *testing.T) {
	for problem, want := range map[string]string{"Permission denied": "Permission denied", "/SECRET: no such file or directory": "no such file or directory", "SECRET": ""} {
		if got := redact(site, &pb.Crash{Problem: problem}).Problem; got != want {
			t.Errorf("%q becomes %q", problem, got)
		}
	}
}

func TestAVerdictKeepsItsCauseAndLosesItsPaths(t *testing.T) {
	failed := func(step pb.Step, detail string) *pb.Verdict {
		return &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, Detail: detail}
	}
	for want, verdict := range map[string]*pb.Verdict{
		"can't open its output file: Permission denied":             failed(pb.Step_STEP_FILES, `can't open output file "/SECRET: x": Permission denied`),
		"can't enter its working folder: No such file or directory": failed(pb.Step_STEP_DIRECTORY, "can't chdir to /SECRET: No such file or directory"),
		"can't stage in its files":                                  failed(pb.Step_STEP_STAGE_IN, "copy: /SECRET"),
		"the queue's prolog failed with status 3":                   {Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_PROLOG, HookStatus: 3, Detail: "prolog /SECRET exited"},
		"it ran past its time limit, h_rt=00:00:01":                 {Cause: pb.Cause_CAUSE_TIME_LIMIT, Detail: "it ran past its time limit, h_rt=00:00:01"},
		"it was lost on host node1":                                 {Cause: pb.Cause_CAUSE_HOST_LOST, Detail: "it was lost on host node1: /SECRET is gone"},
		"":                                                          {Cause: pb.Cause_CAUSE_EXITED, Detail: "SECRET"},
	} {
		if got := redact(site, verdict).Detail; got != want {
			t.Errorf("%q becomes %q, want %q", verdict.Detail, got, want)
		}
	}
}

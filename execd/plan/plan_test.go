package plan_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/plan"
	"gridiron/proto/pb"
)

func newPlan(t *testing.T, files *pb.Files, environment *pb.Environment) *plan.Plan {
	return planOn(t, []*pb.Share{
		{Queue: "a.q", Host: "n1.example.org", Slots: 2}, {Queue: "b.q", Host: "n1.example.org", Slots: 1}, {Queue: "a.q", Host: "n2", Slots: 1},
	}, files, environment)
}

func planOn(t *testing.T, shares []*pb.Share, files *pb.Files, environment *pb.Environment) *plan.Plan {
	environment.Placeholders = []*pb.Binding{{Name: "JOB_ID", Fact: pb.Fact_FACT_JOB}, {Name: "JOB_NAME", Fact: pb.Fact_FACT_JOB_NAME}}
	encoded, err := proto.Marshal(environment)
	if err != nil {
		t.Fatal(err)
	}
	alice := &pb.User{Name: "alice", Uid: 2001}
	p, err := plan.New(&pb.Assignment{
		Run: 5, Environment: encoded, Node: &pb.Node{Host: "n1.example.org", Spool: []byte("/spool"), Prefix: []byte("/opt/g")},
		Accounts: map[string]*pb.Account{"alice": {User: alice, Home: []byte("/home/alice")}, "root": {User: &pb.User{Name: "root"}}},
		Grant: &pb.Grant{
			Job: 7, Task: 1, Owner: alice, Shell: "/bin/sh", ScratchParent: "/tmp",
			Spec: &pb.JobSpec{
				Name: []byte("a b;$JOB_ID"), Files: files, Parallelism: &pb.Parallelism{},
				Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")},
			},
			Allocation: &pb.Allocation{Shares: shares},
		},
	}, plan.Ceilings{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOutputPaths(t *testing.T) {
	for given, want := range map[string]string{
		"out":              "/home/alice/work/out",
		"../out":           "/home/alice/work/../out",
		"~/out":            "/home/alice/out",
		"/logs/":           "/logs/a b;$JOB_ID.o7",
		"$JOB_ID_x":        "/home/alice/work/7_x",
		"/${JOB_ID}0":      "/70",
		"/$JOB_NAME":       "/a b;$JOB_ID",
		"/$OTHER.${NOR}.$": "/$OTHER.${NOR}.$",
	} {
		files := &pb.Files{Directory: []byte("work"), Output: []*pb.HostPath{{Path: []byte("other")}, {Host: "n1", Path: []byte(given)}}}
		if got := newPlan(t, files, &pb.Environment{}).Command().Streams[1].Path; got != want {
			t.Errorf("%s = %s, want %s", given, got, want)
		}
	}
}

// Open MPI 5 would give a host that is named once, without a count, a rank for each of its cores.
func TestTheSlotsFileCountsEveryHostOnce(t *testing.T) {
	if got := string(newPlan(t, nil, &pb.Environment{}).HostFiles()["slots"]); got != "n1.example.org slots=3\nn2 slots=1\n" {
		t.Errorf("got %q", got)
	}
}

func variable(name, value string) *pb.Variable {
	return &pb.Variable{Name: []byte(name), Value: []byte(value)}
}

func requireAll(t *testing.T, got []string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !slices.Contains(got, want) {
			t.Errorf("%s is not in %q", want, got)
		}
	}
}

func TestTheOwnerCannotSteerAHookUnderAnotherAccount(t *testing.T) {
	p := newPlan(t, &pb.Files{Directory: []byte("/my work/`id`\n")}, &pb.Environment{
		Exported: []*pb.Variable{variable("PATH", "/chosen"), variable("OTHER", "/chosen"), variable("SIZE", "() { :;}"+strings.Repeat("x", 1<<20))},
		Identity: []*pb.Binding{{Name: "LD_PRELOAD", Otherwise: []byte("/chosen")}, {Name: "SGE_O_LOGNAME", Otherwise: []byte("/chosen")}},
	})
	p.HookVariables = []string{"SIZE", "PATH", "LD_PRELOAD"}
	process := p.Hook(&pb.Hook{User: "root", Words: []string{"/hook", "$job_name", "$pe_slots"}})
	if all := strings.Join(process.Variables, " "); strings.Contains(all, "/chosen") || process.Directory != "/" {
		t.Errorf("it runs in %s, and gets %s", process.Directory, all)
	}
	requireAll(t, process.Variables, "USER=alice", "SGE_O_LOGNAME=alice", "SGE_O_HOME=/home/alice", "HOME=", "JOB_NAME=a b__JOB_ID",
		"SGE_CWD_PATH=/my work/_id__", "SIZE=__ _ :__"+strings.Repeat("x", 4088))
	if !slices.Equal(process.Arguments, []string{"/hook", "a b;$JOB_ID", "4"}) {
		t.Errorf("its arguments are %q", process.Arguments)
	}
}

func TestRootTrustsOnlyWhatRootHasHandedOver(t *testing.T) {
	p := newPlan(t, nil, &pb.Environment{Exported: []*pb.Variable{variable("CARD", "1"), variable("LINES", "a\nUSER=bob"), variable("JOB_ID", "0")}})
	roots := &pb.Hook{User: "root", Words: []string{"/hook"}}
	hand := func(hook *pb.Hook, lines string) {
		listing := p.Listing(hook)
		listing.TakeBack(append(listing.Text(), lines...))
	}
	hand(roots, "CARD=1\nLD_LIBRARY_PATH=/site:/chosen\nTMPDIR=/scratch\n")
	hand(&pb.Hook{}, "CARD=2\nOWN=/chosen\nUSER=bob\nPWD=/\n")

	requireAll(t, p.Command().Variables, "CARD=2", "OWN=/chosen", "LD_LIBRARY_PATH=/site:/chosen", "TMPDIR=/scratch", "LINES=a\nUSER=bob", "PWD=/home/alice")
	requireAll(t, strings.Split(string(p.Listing(roots).Text()), "\n"), "CARD=1", "OWN=/chosen", "USER=alice", "JOB_ID=7", `LINES=a\nUSER=bob`)
	got := p.Hook(roots).Variables
	requireAll(t, got, "CARD=1", "TMPDIR=/scratch", "USER=alice")
	if all := strings.Join(got, " "); strings.Contains(all, "/chosen") {
		t.Errorf("it gets %s", all)
	}
}

func TestALimitOutOfReachIsNamedEvenIfItIsInfinity(t *testing.T) {
	ceilings := plan.Ceilings{unix.RLIMIT_MEMLOCK: 8 << 20}
	for value, want := range map[uint64]string{8 << 20: "", 9 << 20: "h_memorylocked=9437184", math.MaxUint64: "h_memorylocked=infinity"} {
		limit := &pb.Limit{Kind: pb.Limit_KIND_LOCKED_MEMORY, Name: "h_memorylocked", Hard: true, Value: value}
		if got := ceilings.Shortfall([]*pb.Limit{limit})[limit]; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestDevicesAreThoseOfEachHost(t *testing.T) {
	gpus := func(value string) []*pb.Variable {
		return []*pb.Variable{{Name: []byte("CUDA_VISIBLE_DEVICES"), Value: []byte(value)}}
	}
	forwarded := append(gpus("7"), &pb.Variable{Name: []byte("SGE_HGR_card"), Value: []byte("x")}, &pb.Variable{Name: []byte("SGE_HGR_old"), Value: []byte("x")})
	p := newPlan(t, nil, &pb.Environment{Exported: forwarded})
	p.Spec.CoreBinding = &pb.CoreBinding{Effect: pb.CoreBinding_EFFECT_HOST_FILE}
	p.DeviceAccess = &pb.DeviceAccess{Variables: gpus("0"), RootVariables: gpus("3")}
	p.Allocation.Devices = []*pb.Devices{
		{Host: "n2", Maps: []*pb.Ids{{Resource: "fpga", Ids: []string{"f"}}}, Cores: []uint32{3, 4}, CoresPerSocket: 4},
		{Host: "n1.example.org", Maps: []*pb.Ids{{Resource: "card", Ids: []string{"a", "a", "b"}}}},
		{Maps: []*pb.Ids{{Resource: "port", Ids: []string{"80"}}}},
	}
	if got := string(p.HostFiles()["pe_hostfile"]); !strings.HasSuffix(got, " UNDEFINED\nn2 1 a.q@n2 0,3:1,0\n") {
		t.Errorf("the host file is %q", got)
	}
	launch, hook := p.Launch(&pb.Launch{Command: p.Spec.Command, Exported: forwarded}), p.Hook(&pb.Hook{User: "root", Words: []string{"/hook"}})
	for i, got := range [][]string{p.Command().Variables, launch.Variables, hook.Variables} {
		got = slices.DeleteFunc(got, func(v string) bool { return !strings.HasPrefix(v, "CUDA_") && !strings.HasPrefix(v, "SGE_HGR_") })
		if want := []string{"CUDA_VISIBLE_DEVICES=" + "003"[i:i+1], "SGE_HGR_card=a a b", "SGE_HGR_port=80"}; !slices.Equal(got, want) {
			t.Errorf("process %d has %q, want %q", i, got, want)
		}
	}
}

func TestTheManifestListsWhatMustMove(t *testing.T) {
	if manifest := newPlan(t, &pb.Files{}, &pb.Environment{}).Outputs.Manifest(); manifest != nil {
		t.Error("a job with nothing to move has", manifest)
	}
	p := newPlan(t, &pb.Files{
		DeliverOutput: &pb.HostPath{Path: []byte("/results/$JOB_ID")}, DeliverError: &pb.HostPath{Path: []byte("/dev/null")}, TaskSuffix: "-",
		StageIn:  []*pb.Transfer{{Local: []byte("~/in"), Remote: &pb.HostPath{Host: "store", Path: []byte("/data/*.$JOB_NAME")}}},
		StageOut: []*pb.Transfer{{Local: []byte("$JOB_NAME.?"), Remote: &pb.HostPath{Path: []byte("/back")}}},
	}, &pb.Environment{})
	p.SubmittedFrom, p.Spec.Name, p.Spec.Tasks = "login", []byte("n[1]"), make([]*pb.Range, 1)
	manifest := p.Outputs.Manifest()
	var got []string
	for _, item := range slices.Concat(manifest.Incoming, manifest.Outgoing) {
		got = append(got, fmt.Sprintf("%s %s:%s %s %s", item.Local, item.Remote.Host, item.Remote.Path, item.Remote.Name, item.Pattern))
	}
	if want := []string{
		`/home/alice/in store:/data/*.n[1]  /data/*.n\[1]`,
		`/spool/5/output login:/results/7-1 n[1].o7-1 `,
		`/home/alice/n[1].? login:/back  /home/alice/n\[1].?`,
	}; !slices.Equal(got, want) || string(manifest.Scratch) != "/tmp/7.1.a.q" {
		t.Errorf("got %q and the scratch folder %s, want %q", got, manifest.Scratch, want)
	}
}

func TestPathsExpandAShellsForms(t *testing.T) {
	p := newPlan(t, &pb.Files{StageOut: []*pb.Transfer{{
		Local: []byte("${JOB_NAME%.*}.?"), Remote: &pb.HostPath{Path: []byte("/${JOB_NAME##*.}-$JOB_ID-${OTHER%.*}-${JOB_ID:+$(id)}")},
	}}}, &pb.Environment{})
	p.Spec.Name = []byte("n[1].sh")
	item := p.Outputs.Manifest().Outgoing[0]
	const want = `/home/alice/n[1].? /home/alice/n\[1].? /sh-7-${OTHER%.*}-${JOB_ID:+$(id)}`
	if got := fmt.Sprintf("%s %s %s", item.Local, item.Pattern, item.Remote.Path); got != want {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAScriptIsReadFromStandardInput(t *testing.T) {
	p := newPlan(t, nil, &pb.Environment{})
	p.ScriptFromStdin = true
	if got := p.Command(); got.Streams[0].Path != "/dev/null" || !slices.Equal(got.Arguments, []string{"true"}) {
		t.Errorf("a program is started as %q <%s", got.Arguments, got.Streams[0].Path)
	}
	p.Spec.Command = &pb.Command{Kind: pb.Command_KIND_SCRIPT, Arguments: [][]byte{[]byte("a")}}
	if got := p.Command(); got.Streams[0].Path != "/spool/5/script" || !slices.Equal(got.Arguments, []string{"sh", "-s", "a"}) {
		t.Errorf("a script is started as %q <%s", got.Arguments, got.Streams[0].Path)
	}
}

func TestTheSubmittersGroupCountsOnlyIfTheOwnerIsInIt(t *testing.T) {
	for gid, want := range map[uint32][]uint32{20: {20, 10}, 0: {10, 20}} {
		encoded, _ := proto.Marshal(&pb.Environment{Gid: &gid})
		grant := newPlan(t, nil, &pb.Environment{}).Grant
		grant.UseSubmitGroup = true
		p, err := plan.New(&pb.Assignment{
			Grant: grant, Environment: encoded, Node: &pb.Node{Host: "n2"}, Accounts: map[string]*pb.Account{"alice": {User: grant.Owner, Gids: []uint32{10, 20}}},
		}, plan.Ceilings{})
		if got := p.Command().Owner.GIDs; err != nil || !slices.Equal(got, want) {
			t.Error("got", got, err)
		}
	}
}

func TestAPrologPicksTheGPUsUnlessSomeAreDenied(t *testing.T) {
	p := newPlan(t, nil, &pb.Environment{})
	p.DeviceAccess = &pb.DeviceAccess{Variables: []*pb.Variable{variable("CUDA_VISIBLE_DEVICES", "0")}}
	listing := p.Listing(&pb.Hook{User: "root"})
	listing.TakeBack(append(listing.Text(), "CUDA_VISIBLE_DEVICES=3"...))
	requireAll(t, p.Command().Variables, "CUDA_VISIBLE_DEVICES=3")
	p.DeviceAccess.Denied = []uint64{1}
	requireAll(t, p.Command().Variables, "CUDA_VISIBLE_DEVICES=0")
}

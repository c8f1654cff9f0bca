package options

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

// examples are good values, by the option's name or else by its Value.
var examples = map[string][]string{
	"": {""}, yesNo: {"y", "n"}, dateFormat: {"203001020304.05", "12240800"}, VariableList: {"a=1,b", "c=2"},
	"[HOST:]PATH,...": {"out", "node1:a,b", ":a:b"}, "QUEUE,...": {"a", "b@node1,c"}, "JOB,...": {"1", "2,first"},
	"-ar": {"7"}, "-A": {"lab"}, "-binding": {"linear:2", "pe striding:2:4:0,1", "env explicit:0,0:1,1", "linear_per_task:2", "balance_sockets:4"}, "-c": {"mx", "1:0:5"},
	"-C": {"#X"}, "-ckpt": {"own"}, "-dc": {"a"}, "-js": {"3"}, "-jsv": {"check"}, "-l": {"h_rt=1:0:0", "mf=1G,h_rt=5"},
	"-m": {"be", "as", "n"}, "-M": {"a@b,c"}, "-N": {"name"}, "-ot": {"4"}, "-p": {"-5"}, "-P": {"genome"},
	"-pe": {"mpi 4", "mpi 2-", "smp 2-6"}, "-t": {"1-9:2"}, "-tc": {"2"}, "-u": {"ann"}, "-w": {"e", "n"}, "-wd": {"sub", "~/a"},
	"u|o|s|n|U|O|S": {"uo"}, resourceList: {"h_rt=1:0:0", "mf=1G,h_rt=5"}, "-jc": {"short", "short.big"}, "-sync": {"y", "n", "r", "rx"}, "-umask": {"027", "0"},
	"-par": {"2", "$fill_up"}, "-scope": {"global"}, "-petask": {"0-"}, "N": {"2"}, "-rou": {"cpu"}, "-si": {"7"},
	"LIST KEY VALUE": {"l_hard h_rt 60", "q_hard a ", "ac note a b"}, "-clears": {"l_hard mf"}, "-clearp": {"l_soft", "P", "pe"},
	"-bunit": {"C", "S"}, "-btype": {"slot", "host"}, "-binstance": {"set", "pe"}, "-bfilter": {"SCcsCC"}, "S|s": {"S", "sC"}, "-bstrategy": {"packed"},
	"-mbind": {"cores", "cores:strict", "nlocal"},
}

func examplesOf(o *Option) []string {
	if values, found := examples[o.Name]; found {
		return values
	}
	return examples[o.Value]
}

func blank(command Command) *Request {
	return New(command, Submitter{
		User: "ann", Host: "head", Now: time.Date(2030, 6, 1, 0, 0, 0, 0, time.Local),
		Getenv:   func(name string) string { return "my " + name },
		Absolute: func(relative string) (string, error) { return path.Join("/here", relative), nil },
	})
}

// settable leaves out -@, which only names more options.
func settable(command Command) []*Option {
	return slices.DeleteFunc(Of(command), func(o *Option) bool { return o.Name == "-@" })
}

func anyRequest(t *rapid.T) *Request {
	r := blank(Qsub)
	for _, option := range rapid.SliceOfN(rapid.SampledFrom(settable(Qsub)), 0, 12).Draw(t, "options") {
		if err := r.Set(option, rapid.SampledFrom(examplesOf(option)).Draw(t, option.Name)); err != nil {
			t.Fatal(err)
		}
	}
	if r.Finish() != nil {
		t.Skip("-c without -ckpt")
	}
	return r
}

func told(r *Request) Values {
	values := Values{}
	for _, parameter := range Parameters() {
		parameter.Tell(r, func(name, value string) { values[name] = value })
	}
	return values
}

func TestEveryEntryIsWhole(t *testing.T) {
	for _, o := range Table() {
		switch {
		case o.Help == "" || o.For == 0 || o.is.read == nil && o.Name != "-@":
			t.Errorf("%s lacks its help, its commands or its accessor", o.Name)
		case o.parameter != "" && (o.is.write == nil || o.is.correct == nil || o.group != nil):
			t.Errorf("%s cannot be told to a verifier and corrected", o.Name)
		case o.echo && o.is.write == nil:
			t.Errorf("%s cannot be written back", o.Name)
		}
	}
}

func TestQalterReportsWhateverChangesTheSpec(t *testing.T) {
	for _, option := range settable(Qalter) {
		r := blank(Qalter)
		if err := r.Set(option, examplesOf(option)[0]); err != nil {
			t.Fatal(err)
		}
		// In qalter, -t only picks tasks.
		if !proto.Equal(r.Spec, blank(Qalter).Spec) && len(r.Changes) == 0 && option.Name != "-t" {
			t.Errorf("qalter would say nothing of %s", option.Name)
		}
	}
}

func TestAVerifierCanRebuildAJobFromWhatItIsTold(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		original, rebuilt := anyRequest(t), blank(Qsub)
		values, before := told(original), told(rebuilt)
		for _, parameter := range Parameters() {
			if !slices.ContainsFunc(parameter.Names, func(name string) bool { return values[name] != before[name] }) {
				continue
			}
			if err := parameter.Correct(rebuilt, values); err != nil {
				t.Fatalf("%v: %v", parameter.Names, err)
			}
		}
		original.Spec.OverrideTickets, original.Spec.Omissions = 0, nil // Grid Engine has no parameter for -ot, and omissions are for classes
		if !proto.Equal(original.Spec, rebuilt.Spec) || !maps.Equal(values, told(rebuilt)) {
			t.Fatalf("%v came back as %v", original.SubmitRequest, rebuilt.SubmitRequest)
		}
	})
}

func TestOnlyTheSubmitterTellsOfTheHost(t *testing.T) {
	r := blank(Qsub)
	for name, value := range map[string]string{"-v": "PATH", "-wd": "sub", "-a": "12240800"} {
		option, _ := Find(Qsub, name, false)
		if err := r.Set(option, value); err != nil {
			t.Fatal(err)
		}
	}
	value, _ := LookupVariable(r.Environment.Exported, "PATH")
	if v := told(r); value != "my PATH" || v["cwd"] != "/here/sub" || v["a"] != "203012240800.00" || v["M"] != "ann@head" {
		t.Errorf("PATH is %q, and the parameters are %v", value, v)
	}
}

func TestReservations(t *testing.T) {
	for line, want := range map[string]string{
		"-d 60 -e 203001020304":                 "",
		"-a 203001020303 -d 60 -e 203001020304": "",
		"-a 203001020300 -d 60 -e 203001020304": "does not correspond",
		"-a 203001020303":                       "missing value",
		"-d 60 -u !":                            "must follow !",
	} {
		r := blank(Qrsub)
		for pair := range slices.Chunk(strings.Fields(line), 2) {
			option, _ := Find(Qrsub, pair[0], false)
			if err := r.Set(option, pair[1]); err != nil {
				t.Fatal(err)
			}
		}
		switch call, err := r.Reservation(); {
		case (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want):
			t.Errorf("%s: %v", line, err)
		case err == nil && call.Reservation.End.Seconds-call.Reservation.Start.Seconds != 60:
			t.Errorf("%s: %v", line, call)
		}
	}
}

func TestAnyFileNameGivesAValidJobName(t *testing.T) {
	for file, want := range map[string]string{"dir/a b:c.sh": "a_b_c.sh", "a\u009b\x1b": "a__", "é\xe9": "é\xe9"} {
		if got := string(JobName(file)); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

package hostinfo_test

import (
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"gridiron/execd/hostinfo"
)

func TestLoadValuesAgreeWithEachOther(t *testing.T) {
	gauge := hostinfo.NewGauge(hostinfo.Topology{{{0, 2}, {1, 3}}, {{4}}})
	for range 2 { // the second reading covers next to no time
		values, err := gauge.Read()
		if err != nil {
			t.Fatal(err)
		}
		number := func(name string) (n float64) {
			if _, err := fmt.Sscan(strings.TrimSuffix(values[name], "K"), &n); err != nil {
				t.Fatalf("%s is %q", name, values[name])
			}
			return n
		}
		if got := fmt.Sprintln(values["m_topology"], values["m_socket"], values["m_core"], values["num_proc"]); got != fmt.Sprintln("SCTTCTTSC 2 3", runtime.NumCPU()) {
			t.Error("the processors are", got)
		}
		for _, kind := range []string{"mem", "swap", "virtual"} {
			if number(kind+"_free")+number(kind+"_used") != number(kind+"_total") {
				t.Errorf("%s does not add up in %v", kind, values)
			}
		}
		perProcessor := number("load_medium") / number("num_proc")
		if number("virtual_total") != number("mem_total")+number("swap_total") || math.Abs(number("np_load_avg")-perProcessor) > 1e-5 || math.IsNaN(number("cpu")) {
			t.Error("the values are", values)
		}
	}
}

func TestKernelIsWhatUnamePrints(t *testing.T) {
	if want, err := exec.Command("uname", "-srvm").Output(); err != nil || hostinfo.Kernel()+"\n" != string(want) {
		t.Errorf("got %q, want %q (%v)", hostinfo.Kernel(), want, err)
	}
}

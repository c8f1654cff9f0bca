package sharemon

import (
	"strings"
	"testing"
	"time"

	"gridiron/proto/pb"
)

func TestOptionsShapeTheLinesAsGridEngineDoes(t *testing.T) {
	nodes := []*pb.ShareNodeStatus{{Path: "/", Shares: 1, CpuSeconds: 3}, {Path: "/ann", User: "ann", Leaf: true, Shares: 30, CpuSeconds: 2.5}}
	now := time.Unix(86400, 0).UTC()
	for line, want := range map[string]string{
		"-f node_name,shares":                 "/\t1\t\n/ann\t30\t\n",
		"-xn -fcurr_time,cpu -d -x":           "curr_time=86400-xcpu=2.500000-x\n",
		"-t -s '%s' -f curr_time,user_name /": "'Fri Jan  2 00:00:00 1970'\t''\t\n",
		"-f shares -l ; -c1 /ann /nobody":     "30\t;",
	} {
		c, err := parse(strings.Fields(line))
		if got := c.tree(nodes, now); got != want || err != nil {
			t.Errorf("%s gives %q and %v", line, got, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, line := range []string{"-c 0", "-c", "-i x", "-f shares,bogus", "-m r", "-s %d", "-xq", "-z"} {
		if _, err := parse(strings.Fields(line)); err == nil {
			t.Errorf("%s is taken", line)
		}
	}
}

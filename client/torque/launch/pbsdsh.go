package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// spread is what pbsdsh is asked for.
type spread struct {
	copies, only            *int
	host                    string
	unique, serial, verbose bool
	exported, named         []*pb.Variable
}

func readCount(into **int, least int, text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < least {
		return fmt.Errorf("%q is not a number from %d up", text, least)
	}
	*into = &number
	return nil
}

var pbsdshOptions = pbs.Options[spread]{
	{Letter: 'c', Argument: "COPIES", Help: "Run on the first so many processors.", Set: func(s *spread, v string) error { return readCount(&s.copies, 1, v) }},
	{Letter: 'n', Argument: "NUMBER", Help: "Run on that processor, counted from 0.", Set: func(s *spread, v string) error { return readCount(&s.only, 0, v) }},
	{Letter: 'h', Argument: "HOST", Help: "Run once, on that host.", Set: func(s *spread, v string) error { s.host = cmp.Or(v, `""`); return nil }},
	{Letter: 'u', Help: "Run once on each host.", Set: func(s *spread, _ string) error { s.unique = true; return nil }},
	{Letter: 's', Help: "Run one task after another.", Set: func(s *spread, _ string) error { s.serial = true; return nil }},
	{Letter: 'o', Help: "Write the tasks' output to that of pbsdsh, as is always done.", Set: func(*spread, string) error { return nil }},
	{Letter: 'v', Help: "Report each start and end.", Set: func(s *spread, _ string) error { s.verbose = true; return nil }},
	{Letter: 'e', Argument: "NAME[=VALUE],...", Help: "Give the tasks these variables.", Set: (*spread).export},
	{Letter: 'E', Help: "Give the tasks all of the caller's variables.", Set: func(s *spread, _ string) error { s.exported = ownVariables(); return nil }},
}

func (s *spread) export(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		name, value, has := strings.Cut(entry, "=")
		if name == "" {
			return fmt.Errorf("-e %s: a variable has no name", list)
		} else if !has {
			value, has = os.LookupEnv(name)
		}
		if has {
			s.named = append(s.named, variable(name, value))
		}
	}
	return nil
}

// place is a line of the machine file, and which of the job's hosts it names.
type place struct{ rank, host int }

// pick gives the places that get a task.
func (s *spread) pick(j *job) (places []place, err error) {
	host := -1
	for rank, name := range j.machines {
		first := rank == 0 || name != j.machines[rank-1]
		if first {
			host++
		}
		if (first || !s.unique) && (s.host == "" || first && rank == j.firstRankOn(s.host)) {
			places = append(places, place{rank, host})
		}
	}
	switch {
	case s.only != nil && (s.copies != nil || s.host != ""):
		return nil, errors.New("-n cannot go with -c or -h")
	case len(places) == 0:
		return nil, fmt.Errorf("%s not found", s.host)
	case s.only != nil && *s.only >= len(places), s.copies != nil && *s.copies > len(places):
		return nil, fmt.Errorf("only %d nodes available", len(places))
	case s.only != nil:
		return places[*s.only:][:1], nil
	case s.copies != nil:
		return places[:*s.copies], nil
	}
	return places, nil
}

func complain(format string, args ...any) int {
	cli.Say(os.Stderr, "pbsdsh(): "+format, args...)
	return 1
}

// Pbsdsh runs a program on the job's processors. Its status is that of the first task to be listed that failed.
func Pbsdsh(args []string) int {
	usage := pbsdshOptions.Usage("pbsdsh [OPTION]... PROGRAM [ARGUMENT]...")
	switch {
	case slices.Equal(args, []string{"--help"}):
		fmt.Print(usage)
		return 0
	case slices.Equal(args, []string{"--version"}):
		fmt.Println(pbs.Version)
		return 0
	}
	var s spread
	words, err := pbsdshOptions.ParseLeading(&s, args)
	if err == nil && len(words) == 0 {
		err = errors.New("name a program")
	}
	if err != nil {
		defer fmt.Fprint(os.Stderr, usage)
		return complain("%v", err)
	}
	j, err := enclosingJob()
	if err != nil {
		return complain("%v", err)
	}
	places, err := s.pick(j)
	if err != nil {
		return complain("%v", err)
	}
	cluster, err := client.Dial()
	if err != nil {
		return complain("%v", err)
	}
	statuses := make([]int, len(places))
	var tasks sync.WaitGroup
	for i, at := range places {
		if tasks.Go(func() { statuses[i] = s.run(cluster, j, at, words) }); s.serial {
			tasks.Wait()
		}
	}
	tasks.Wait()
	return cmp.Or(statuses...)
}

func (s *spread) run(cluster *client.Client, j *job, at place, words []string) int {
	const firstTask = 2 // the script is 1
	launch := &pb.Launch{
		Host: j.machines[at.rank], Command: commandOf(pb.Command_KIND_PROGRAM, words), Exported: slices.Concat(s.exported, s.named),
		Identity: []*pb.Variable{
			variable("PBS_NODENUM", strconv.Itoa(at.host)), variable("PBS_VNODENUM", strconv.Itoa(at.rank)), variable("PBS_TASKNUM", strconv.Itoa(firstTask+at.rank)),
		},
	}
	if s.verbose {
		complain("spawned task %d on %s", at.rank, launch.Host)
	}
	status, err := cluster.Attach(context.Background(), j.target(launch), client.Streams{Output: os.Stdout, Error: os.Stderr})
	if err != nil {
		return complain("task %d on %s: %v", at.rank, launch.Host, err)
	} else if status != 0 || s.verbose {
		complain("task %d exit status %d", at.rank, status)
	}
	return status
}

package maui

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// parameters holds the lines of maui.cfg that are for the whole cluster. It is nil at a site without one.
func (s *session) parameters() *pb.Object {
	return s.config.Config[config.Key{Kind: pb.Kind_KIND_PARAMETERS, Name: config.Global}]
}

func (s *session) parameter(name string) string {
	attribute := render.Find(config.Attributes(pb.Kind_KIND_PARAMETERS), func(a config.Attribute) bool { return a.Name == name })
	return cmp.Or(config.Find(s.parameters(), name).GetValue(), attribute.Default)
}

// scoreScale makes whole numbers of scores, which lie near 1.
const scoreScale = 1000

// part is a column of diagnose -p.
type part struct {
	name  string
	value float64
}

// priorityParts are what maui.cfg's weights give a job. Without those, there is only the score that orders the jobs.
func (s *session) priorityParts(p *pb.JobPriority) []part {
	if s.parameters() == nil {
		return []part{{"Score", scoreScale * p.GetScore()}}
	}
	// Every job has the urgency of one slot, which decides nothing and is no part of Maui's sum.
	slots := s.config.Config[config.Key{Kind: pb.Kind_KIND_RESOURCE, Name: config.Slots}]
	shared, _ := strconv.ParseFloat(config.Find(slots, "urgency").GetValue(), 64)
	resources := p.GetResourceUrgency() - p.GetCredentialUrgency() - p.GetFairShareUrgency() - render.If(p != nil, shared)
	return []part{
		{"Cred", p.GetCredentialUrgency()}, {"FS", p.GetFairShareUrgency()}, {"Serv", p.GetWaitingUrgency() + p.GetDeadlineUrgency()},
		{"Res", render.If(math.Abs(resources) > 1e-6, resources)}, // what the subtraction leaves would print as -0.0
	}
}

func (s *session) priority(j job) int64 {
	sum := 0.0
	for _, part := range s.priorityParts(j.Priorities) {
		sum += part.value
	}
	return int64(math.Round(sum))
}

// diagnosePriorities gives each part as its per cent of all parts, whatever their signs, and then its value.
func diagnosePriorities(s *session, where constraints) error {
	jobs, err := s.selectJobs(where, nil)
	if err != nil {
		return err
	}
	columns := s.priorityParts(nil)
	line := func(label, priority string, cell func(i int) string) {
		text := fmt.Sprintf("%-20s %10s ", label, priority)
		for i := range columns {
			text += fmt.Sprintf(" %14s", cell(i))
		}
		s.say("%s", text)
	}
	s.say("diagnosing job priority information (partition: %s)", cmp.Or(s.partition, "ALL"))
	s.skip(1)
	line("Job", "PRIORITY*", func(i int) string { return columns[i].name })
	s.skip(1)
	sums, all := make([]float64, len(columns)), 0.0
	for j := range each(inLists(jobs)[eligible]) {
		parts, whole := render.Map(s.priorityParts(j.Priorities), func(p part) float64 { return p.value }), 0.0
		for i, part := range parts {
			sums[i] += math.Abs(part)
			whole += math.Abs(part)
		}
		all += whole
		line(j.name(), fmt.Sprint(s.priority(j)), func(i int) string { return fmt.Sprintf("%.1f(%7.1f)", percent(math.Abs(parts[i]), whole), parts[i]) })
	}
	s.skip(1)
	line("Percent Contribution", "--------", func(i int) string { return fmt.Sprintf("%.1f(%7.1[1]f)", percent(sums[i], all)) })
	s.skip(1)
	return nil
}

var fairShareHeadings = []string{
	pb.FairShare_KIND_USER: "USER", pb.FairShare_KIND_GROUP: "GROUP", pb.FairShare_KIND_ACCOUNT: "ACCT", pb.FairShare_KIND_QOS: "QOS", pb.FairShare_KIND_CLASS: "CLASS",
}

// diagnoseFairShare has one column where Maui has one for each interval, since past use decays smoothly.
func diagnoseFairShare(s *session, kinds []string) error {
	if err := s.fetch(&pb.StatusRequest{FairShares: true}); err != nil {
		return err
	}
	const row = "%-14s %7s %7s %7s"
	policy := s.parameter("FSPOLICY")
	interval, _ := parseSpan(s.parameter("FSINTERVAL")) // the configuration's table has checked both
	var decay float64
	_, _ = fmt.Sscan(s.parameter("FSDECAY"), &decay)
	s.say("FairShare Information")
	s.skip(1)
	s.say("Depth: %s intervals   Interval Length: %s   Decay Rate: %.2f", s.parameter("FSDEPTH"), span(interval), decay)
	s.skip(1)
	s.say("FS Policy: %s", render.IfElse(strings.EqualFold(policy, config.None), none, policy))
	s.say("System FS Settings:  Target Usage: 0.00    Flags: 0")
	s.skip(1)
	byKind, hours := render.GroupBy(s.snapshot.FairShares, (*pb.FairShare).GetKind), 0.0
	for _, share := range byKind[pb.FairShare_KIND_USER] {
		hours += share.SlotSeconds / 3600
	}
	s.say(row, "FSInterval", "%   ", "Target", "0")
	s.say(row, "FSWeight", "-------", "-------", "1.0000")
	s.say(row, "TotalUsage", "100.00", "-------", fmt.Sprintf("%.1f", hours))
	for kind, heading := range fairShareHeadings {
		shares := byKind[pb.FairShare_Kind(kind)]
		if len(shares) == 0 || len(kinds) > 0 && !strings.EqualFold(kinds[0], heading) {
			continue
		}
		s.skip(1)
		s.say("%s", heading)
		s.say("-------------")
		for _, share := range shares {
			used, target := fmt.Sprintf("%.2f", share.Used), render.IfElse(share.Target > 0, fmt.Sprintf("%.2f ", share.Target), "-------")
			s.say(row, word(share.Name)+render.If(share.Target > 0 && share.Used > share.Target, "*"), used, target, used)
		}
	}
	s.skip(1)
	return nil
}

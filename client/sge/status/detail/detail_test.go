package detail

import (
	"bufio"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/render"
	"gridiron/client/sge/layout"
	"gridiron/proto/pb"
)

func printed(write func(*bufio.Writer)) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	write(out)
	out.Flush()
	return text.String()
}

func TestClassicReasons(t *testing.T) {
	offer := func(level pb.Offer_Level, source pb.Offer_Source) *pb.Offer {
		return &pb.Offer{Name: "x", Level: level, Source: source, Value: &pb.Offer_Integer{Integer: 1}}
	}
	const own = "\ncannot run in a.q@n1, b.q@n1 because of that"
	for want, obstacle := range map[string]*pb.Obstacle{
		"(-l x=2) cannot run globally because it offers only gc:x=1.000000" + own: {Offer: offer(pb.Offer_LEVEL_GLOBAL, pb.Offer_SOURCE_CONSUMABLE)},
		`(-l x=2) cannot run at host "n1" because it offers only hl:x=1.000000`:   {Offer: offer(pb.Offer_LEVEL_HOST, pb.Offer_SOURCE_LOAD)},
		`(-l x=2) cannot run in queue "a.q@n1" because it offers only qf:x=1.000000` + "\n" +
			`(-l x=2) cannot run in queue "b.q@n1" because it offers only qf:x=1.000000`: {Offer: offer(pb.Offer_LEVEL_QUEUE, pb.Offer_SOURCE_FIXED)},
		`cannot run because it exceeds limit "bob////n1/" in rule "gpus/2"` + own: {Quota: &pb.QuotaStatus{Rule: "gpus/2", Users: "bob", Queues: "!c.q", Hosts: "n1"}},
	} {
		obstacle.Reason, obstacle.Places, obstacle.PlaceCount = "of that", []string{"a.q@n1", "b.q@n1"}, 2
		job := &pb.JobStatus{Spec: &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "x", Value: "2"}}}}, Obstacles: []*pb.Obstacle{obstacle}}
		if got := strings.Join(render.Map(reasons(job), func(r reason) string { return r.text }), "\n"); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestGrantedDevices(t *testing.T) {
	job := &pb.JobStatus{Spec: new(pb.JobSpec), Runs: []*pb.RunStatus{{Task: 1, Allocation: &pb.Allocation{
		Shares:  []*pb.Share{{Host: "n1"}, {Host: "n2"}},
		Devices: []*pb.Devices{{Host: "n1", Gpus: []uint32{0, 2}, Cores: []uint32{3, 4}, CoresPerSocket: 4}, {Host: "n2", Gpus: []uint32{1}}},
	}}}}
	const want = "binding       1:            n1=0,3:1,0\ngpus          1:            n1=0,2 n2=1\n"
	if got := printed(func(out *bufio.Writer) { Text(out, layout.Stock(), job, nil, true) }); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func reservation(name string) []*pb.ReservationStatus {
	start := time.Date(2028, 2, 1, 10, 0, 0, 0, time.Local)
	return []*pb.ReservationStatus{{Troubles: []string{"all.q@n1 is disabled"}, Reservation: &pb.Reservation{
		Id: 2, Owner: &pb.User{Name: "alice"}, Start: timestamppb.New(start), End: timestamppb.New(start.Add(30 * time.Hour)),
		Spec: &pb.JobSpec{Name: []byte(name), MasterQueues: []string{name}}, Users: []string{name},
	}}}
}

func TestReservationColumns(t *testing.T) {
	const want = "      2 a_rather_l alice        W     02/01/2028 10:00:00  02/02/2028 16:00:00  30:00:00\n       all.q@n1 is disabled\n"
	if got := printed(Reservations{List: reservation("a_rather_long_name"), Explain: true}.Text); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestReservationsTextStaysText(t *testing.T) {
	short := Reservations{List: reservation("\x1b<&\"")}
	full := Reservations{List: short.List, Full: true}
	if text := printed(short.Text) + printed(full.Text) + printed(full.XML); strings.Contains(text, "\x1b") {
		t.Errorf("control characters in %q", text)
	}
	if err := xml.Unmarshal([]byte(printed(full.XML)), &struct{}{}); err != nil {
		t.Error(err)
	}
}

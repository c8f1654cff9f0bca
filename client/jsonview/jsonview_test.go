package jsonview

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

func TestRecordsStream(t *testing.T) {
	const name = "a\x1b\x7f\u009b\u202eé<"
	record := &pb.AccountingRecord{
		Job: 7, Name: []byte(name + "\xff"), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_HOST_LOST},
		Started: timestamppb.New(time.Unix(10, 0)), Ended: timestamppb.New(time.Unix(12, 5e8)),
	}
	for count := range 3 {
		var out bytes.Buffer
		err := WriteRecords(&out, func(write func(*pb.AccountingRecord) error) (err error) {
			for range count {
				err = errors.Join(err, write(record))
			}
			return err
		})
		var got Listing
		if err = errors.Join(err, json.Unmarshal(out.Bytes(), &got)); err != nil || len(got.Records) != count {
			t.Fatalf("%v in %s", err, &out)
		}
		if strings.ContainsAny(out.String(), "\x1b\x7f\u009b\u202e") {
			t.Errorf("control characters in %q", &out)
		}
		for _, r := range got.Records {
			if r.Name != name+"\ufffd" || r.Cause != "host_lost" || r.FailedStep != "" || r.WallclockSeconds != 2.5 {
				t.Errorf("got %+v", r)
			}
		}
	}
}

func TestBrokenStreamIsNoDocument(t *testing.T) {
	var out bytes.Buffer
	broken := errors.New("broken")
	err := WriteRecords(&out, func(write func(*pb.AccountingRecord) error) error {
		return errors.Join(write(&pb.AccountingRecord{}), broken)
	})
	if !errors.Is(err, broken) || json.Valid(out.Bytes()) {
		t.Errorf("%v, %s", err, &out)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	got, err := json.Marshal([]Value{
		{&pb.Offer{Value: &pb.Offer_Integer{Integer: 2}}},
		{&pb.Offer{Value: &pb.Offer_Bytes{Bytes: 1 << 30}}},
		{&pb.Offer{Value: &pb.Offer_Seconds{Seconds: math.Inf(1)}}},
		{&pb.Offer{Value: &pb.Offer_Flag{Flag: true}}},
		{&pb.Offer{Value: &pb.Offer_Text{Text: "2"}}},
	})
	if string(got) != `[2,1073741824,null,true,"2"]` {
		t.Errorf("%s, %v", got, err)
	}
}

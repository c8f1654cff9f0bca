package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/proto/pb"
)

// Format is how a report is written.
type Format uint8

const (
	Table Format = iota
	CSV
	JSON
)

// Options say how a report is laid out. By and Sort are the words of the command line.
type Options struct {
	By     []string
	Sort   string
	Format Format
}

var keys = map[string]pb.ReportRequest_Key{
	"user": pb.ReportRequest_KEY_USER, "project": pb.ReportRequest_KEY_PROJECT, "queue": pb.ReportRequest_KEY_QUEUE, "host": pb.ReportRequest_KEY_HOST,
}

// orders gives for each way of sorting the figure whose largest comes first. Rows with equal figures go by their keys.
var orders = map[string]func(*pb.ReportRow) float64{
	"name":          func(*pb.ReportRow) float64 { return 0 },
	"slots":         func(r *pb.ReportRow) float64 { return r.SlotSeconds },
	"cpu":           func(r *pb.ReportRow) float64 { return r.CpuSeconds },
	"gpu":           func(r *pb.ReportRow) float64 { return r.GpuSeconds },
	"wait":          func(r *pb.ReportRow) float64 { return r.WaitSeconds / float64(max(r.Starts, 1)) },
	"unused-cpu":    func(r *pb.ReportRow) float64 { return r.SlotSeconds - r.CpuSeconds },
	"unused-memory": func(r *pb.ReportRow) float64 { return unused(r.Memory) },
	"unused-time":   func(r *pb.ReportRow) float64 { return unused(r.Time) },
	"unused-gpu":    func(r *pb.ReportRow) float64 { return unused(r.Gpu) },
}

func unused(e *pb.Efficiency) float64 { return e.GetAsked() - e.GetUsed() }

// Orders lists the words that Options.Sort takes.
func Orders() string { return strings.Join(slices.Sorted(maps.Keys(orders)), ", ") }

// Print asks for a report and writes it. It fills in the request's keys.
func Print(ctx context.Context, cluster *client.Client, out io.Writer, request *pb.ReportRequest, options Options) error {
	for _, word := range options.By {
		if key, known := keys[word]; !known {
			return fmt.Errorf("--by: %q is not user, project, queue or host", word)
		} else if !slices.Contains(request.By, key) {
			request.By = append(request.By, key)
		}
	}
	if len(request.By) == 0 {
		return errors.New("--by needs user, project, queue or host")
	} else if orders[options.Sort] == nil {
		return fmt.Errorf("--sort: %q is not one of %s", options.Sort, Orders())
	}
	response, err := cluster.Report(ctx, request)
	if err != nil {
		return err
	}
	return write(out, response, request.By, options)
}

func write(out io.Writer, response *pb.ReportResponse, by []pb.ReportRequest_Key, options Options) error {
	figure := orders[options.Sort]
	slices.SortFunc(response.Rows, func(a, b *pb.ReportRow) int {
		return cmp.Or(cmp.Compare(figure(b), figure(a)), slices.Compare(keysOf(a, by), keysOf(b, by)))
	})
	report := sheet{Report: jsonview.ReportOf(response, by), by: by}
	for _, row := range response.Rows {
		report.keys = append(report.keys, keysOf(row, by))
	}
	switch options.Format {
	case JSON:
		return jsonview.Write(out, report.Report)
	case CSV:
		return report.writeCSV(out)
	default:
		return report.writeTable(out)
	}
}

// sheet is a report with each row's keys, in the order in which they were asked for.
type sheet struct {
	jsonview.Report
	by   []pb.ReportRequest_Key
	keys [][]string
}

func keysOf(row *pb.ReportRow, by []pb.ReportRequest_Key) []string {
	texts := [...]string{
		pb.ReportRequest_KEY_USER: row.User, pb.ReportRequest_KEY_PROJECT: row.Project, pb.ReportRequest_KEY_QUEUE: row.Queue, pb.ReportRequest_KEY_HOST: row.Host,
	}
	return render.Map(by, func(key pb.ReportRequest_Key) string { return texts[key] })
}

// keyHeadings gives USER for the user.
func (s sheet) keyHeadings() []string {
	return render.Map(s.by, func(key pb.ReportRequest_Key) string { return strings.TrimPrefix(key.String(), "KEY_") })
}

package client

import (
	"context"

	"gridiron/proto/pb"
)

// History lists ended jobs, the latest first.
func (c *Client) History(ctx context.Context, request *pb.HistoryRequest) (jobs []*pb.EndedJob, err error) {
	pages, err := collect(ctx, c, c.cluster.History, request)
	if err != nil {
		return nil, err
	}
	for _, page := range pages {
		jobs = append(jobs, page.Jobs...)
	}
	return jobs, nil
}

// Report sums up use, waits and efficiency over a period.
func (c *Client) Report(ctx context.Context, request *pb.ReportRequest) (*pb.ReportResponse, error) {
	pages, err := collect(ctx, c, c.cluster.Report, request)
	if err != nil || len(pages) == 0 {
		return nil, err
	}
	whole := pages[0]
	for _, page := range pages[1:] {
		whole.Rows = append(whole.Rows, page.Rows...)
	}
	return whole, nil
}

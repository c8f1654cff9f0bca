package execd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
)

// examine is the exec daemon's part of the answer to a ping.
func (d *daemon) examine(context.Context) *pb.PingResponse {
	response := &pb.PingResponse{State: "linked to the server"}
	if conn, err := d.link.current(); err != nil {
		response.Severity, response.State = pb.PingResponse_SEVERITY_WARNING, status.Convert(err).Message()
	} else {
		response.Unsent = uint32(conn.reports.Len())
	}
	if faults := d.health.currentFaults(); len(faults) > 0 {
		response.Severity, response.State = pb.PingResponse_SEVERITY_ERROR, strings.Join(slices.Sorted(maps.Values(faults)), "; ")
	}
	return response
}

package syntax

import (
	"fmt"
	"strings"

	"gridiron/proto/pb"
)

// Objection words an obstacle as the cluster does.
func Objection(o *pb.Obstacle) string {
	if len(o.Places) == 0 {
		return "cannot run because " + o.Reason
	}
	places := strings.Join(o.Places, ", ")
	if more := int(o.PlaceCount) - len(o.Places); more > 0 {
		places += fmt.Sprintf(" and %d more", more)
	}
	return "cannot run in " + places + " because " + o.Reason
}

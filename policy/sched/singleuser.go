package sched

import (
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// singleUser is the account of the slots whose runs share their hosts with no other user. With a user's name after it, it has that user's alone.
const singleUser = "single user "

func (r *Request) singleUser() bool {
	return !r.reserving && (r.spec.Parallelism.GetSingleUser() || r.config.Parameters != nil && r.config.Parameters.SingleUser)
}

func (u usage) countSingleUser(h Holding, sign float64) {
	if !h.Allocation.SingleUser {
		return
	}
	for _, share := range h.Allocation.Shares {
		u.change(account{level{host: share.Host}, singleUser}, sign*float64(share.Slots))
		u.change(account{level{host: share.Host}, singleUser + h.User.GetName()}, sign*float64(share.Slots))
	}
}

// hostAllowsSharing counts a run that did not ask for single_user as another user's, since only those that did are summed by user.
func hostAllowsSharing(s *search, at location) objection {
	host, inTheWay := level{host: at.host.Name}, singleUser
	if s.request.singleUser() {
		inTheWay = config.Slots
	}
	for i := range s.views {
		view := s.views[i : i+1]
		if used := view.used(host, inTheWay); used > 0 && used > view.used(host, singleUser+s.request.user.GetName()) {
			return s.againstOwner(objection{pb.Obstacle_KIND_SLOTS, "its host is in use, and one of the two jobs shares it with no other user"})
		}
	}
	return objection{}
}

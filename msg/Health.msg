# Whether the vehicle can see. It comes at a fixed rate, so treat silence as BLIND.
uint8 OK=0
uint8 DEGRADED=1
uint8 BLIND=2

std_msgs/Header header

uint8 state 2
string cause     # empty when the state is OK
string bundle_id

string selector        # that chooses now: auto, tandem, a module:Class, or fixed; empty with no bundle
string selector_reason # why it is that one
uint64 policy          # the number of the fleet policy in use; 0 for none

# Frames since the node started.
uint64 frames     # that were handed to the model
uint64 answered
uint64 from_edge  # with the edge's answer to that very frame
uint64 carried    # with only its answer to an earlier one
uint64 dropped    # replaced by a newer frame before their turn
uint64 overdue    # answered after the deadline
uint64 bad_frames # broken, and skipped

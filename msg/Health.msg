# Whether the vehicle can see. It comes at a fixed rate, so treat silence as BLIND.
uint8 OK=0
uint8 DEGRADED=1
uint8 BLIND=2

std_msgs/Header header

uint8 state 2
string cause     # empty when the state is OK
string bundle_id

# Frames since the node started.
uint64 frames     # that were handed to the model
uint64 answered
uint64 from_edge
uint64 dropped    # replaced by a newer frame before their turn
uint64 overdue    # answered after the deadline
uint64 bad_frames # broken, and skipped

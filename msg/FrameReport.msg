# How one frame was answered. There is one for each message on `detections`, with the same header.
std_msgs/Header header

uint64 frame       # counts the usable frames that reached the node, from 0; a gap is a dropped frame
string strategy    # as the selector chose it
string exit        # the local exit that answered, or that stood ready
string answered_by # "vehicle" or "edge"
string fallback    # why the vehicle stood in for the edge; empty if it didn't
uint32 bytes_sent  # the request with its header; 0 if none was sent
float32 age_ms     # from the frame's arrival until its answer
string[] stages
float32[] stage_ms # one for each of `stages`

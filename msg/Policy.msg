# The fleet policy that the strategy selection node hands over. The vehicle takes it only if it is the very one
# that its cloud bridge has verified and installed.
uint64 number
string content # JSON; empty if the edge has withdrawn the policy

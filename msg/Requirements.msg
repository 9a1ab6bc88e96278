# What the strategy selection node asks of the selector. Each field is that node's parameter of the same name.
float64 deadline_ms
string selector
string strategy
string max_exit

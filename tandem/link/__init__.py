"""What lies between a vehicle and its edge: the wire format, the connection and the certificates."""

import os

# gRPC reads this when it is first imported. Its faults reach users as Tandem's own messages.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

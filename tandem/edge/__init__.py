"""The edge server, which finishes the work of many vehicles."""

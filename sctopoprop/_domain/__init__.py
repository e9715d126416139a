"""The data types that the reading, computing and writing layers exchange."""

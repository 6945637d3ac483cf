"""What a server may hold beside its newest tree. Imports nothing, so that planning memory is instant."""

OLDER_BYTES = 64 * 2**20  # of older trees
TRANSIT_BYTES = 64 * 2**20  # of requests and answers on their way

"""The online cut sparsifier: vertex ids, the sample of pairs and what it tells of itself. Arrays in, arrays out."""

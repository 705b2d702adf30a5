/* The sum of the elements before each one in its row. */
void reference(const unsigned *values, unsigned *prefixes, int columns)
{
    for (int i = 0; i < ROWS * columns; i++)
        prefixes[i] = i % columns ? prefixes[i - 1] + values[i - 1] : 0;
}

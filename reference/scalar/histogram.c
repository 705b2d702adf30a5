/* How often each byte occurs. */
void reference(const unsigned char *bytes, unsigned *totals, int n)
{
    for (int i = 0; i < n; i++)
        totals[bytes[i]]++;
}

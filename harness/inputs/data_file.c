/* A .npy file is a magic string, a version, the length of a header, the header (a Python dict with
 * descr, fortran_order and shape) and the elements. */
#include "harness/inputs/data_file.h"

#include <stdckdint.h>
#include <string.h>
#include <sys/stat.h>

#include "support/error.h"
#include "support/files.h"

#define NPY_MAGIC "\x93NUMPY"

enum {
    NPY_MAGIC_BYTES = 6,
    NPY_HEADER_LIMIT_BYTES = 1 << 16,
    NPY_RANK_LIMIT = 64,
};

typedef struct {
    char descr[16];
    bool fortran_order;
    size_t extents[NPY_RANK_LIMIT]; /* without those of 1, which do not affect the layout */
    unsigned rank;
    size_t item_count;
    size_t data_offset;
} NpyHeader;

/* What NumPy may call each type: complex numbers are pairs, and bf16 has no name of its own. */
static const char *const npy_names[VALUE_TYPE_COUNT][4] = {
    [VALUE_I8] = {"i1", "b1"},   [VALUE_I16] = {"i2"},       [VALUE_I32] = {"i4"},
    [VALUE_I64] = {"i8"},        [VALUE_U8] = {"u1", "b1"},  [VALUE_U16] = {"u2"},
    [VALUE_U32] = {"u4"},        [VALUE_U64] = {"u8"},       [VALUE_F16] = {"f2"},
    [VALUE_BF16] = {"V2", "u2"}, [VALUE_F32] = {"f4", "c8"}, [VALUE_F64] = {"f8", "c16"},
};

static const char *header_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\" :") : "";
}

static bool parse_shape(const char *text, NpyHeader *header)
{
    if (*text++ != '(')
        return false;
    header->item_count = 1;
    while (text += strspn(text, " ,L"), g_ascii_isdigit(*text)) {
        char *end;
        size_t extent = g_ascii_strtoull(text, &end, 10);
        text = end;
        if (header->rank == NPY_RANK_LIMIT ||
            ckd_mul(&header->item_count, header->item_count, extent))
            return false;
        if (extent != 1)
            header->extents[header->rank++] = extent;
    }
    return *text == ')';
}

static bool parse_header(const guint8 *data, size_t size, NpyHeader *header)
{
    size_t length_offset = NPY_MAGIC_BYTES + 2;
    if (size < length_offset + 4)
        return false;
    ValueType length_type = data[NPY_MAGIC_BYTES] == 1 ? VALUE_U16 : VALUE_U32;
    size_t start = length_offset + value_size(length_type);
    size_t length = value_load(length_type, data + length_offset, 0);
    if (length > NPY_HEADER_LIMIT_BYTES || start + length > size)
        return false;
    header->data_offset = start + length;
    g_autofree char *text = g_strndup((const char *)data + start, length);
    const char *descr = header_value(text, "descr");
    g_strlcpy(header->descr, descr, MIN(sizeof header->descr, strcspn(descr, "'\"") + 1));
    const char *order = header_value(text, "fortran_order");
    header->fortran_order = g_str_has_prefix(order, "True");
    return *descr && g_str_is_ascii(text) &&
           (header->fortran_order || g_str_has_prefix(order, "False")) &&
           parse_shape(header_value(text, "shape"), header);
}

static void swap_bytes(char *data, size_t size, size_t element_size)
{
    for (char *element = data; element < data + size; element += element_size) {
        for (char *a = element, *b = element + element_size - 1; a < b; a++, b--) {
            char kept = *a;
            *a = *b;
            *b = kept;
        }
    }
}

/* Copies the items so that the axis that ran slowest runs fastest. */
static void reverse_axes(const NpyHeader *header, size_t item_size, const char *from, char *to)
{
    size_t extents[NPY_RANK_LIMIT], strides[NPY_RANK_LIMIT], position[NPY_RANK_LIMIT] = {};
    size_t stride = item_size * header->item_count;
    for (unsigned axis = 0; axis < header->rank; axis++) {
        extents[axis] = header->extents[header->fortran_order ? header->rank - 1 - axis : axis];
        strides[axis] = stride /= extents[axis];
    }
    for (size_t item = 0, offset = 0; item < header->item_count; item++) {
        memcpy(to + item * item_size, from + offset, item_size);
        for (unsigned axis = 0; axis < header->rank; axis++) {
            offset += strides[axis];
            if (++position[axis] < extents[axis])
                break;
            offset -= strides[axis] * extents[axis];
            position[axis] = 0;
        }
    }
}

static bool fail_npy_type(const char *path, const char *name, ValueType wanted, GError **error)
{
    for (int type = 0; type < VALUE_TYPE_COUNT; type++) {
        if (g_strv_contains(npy_names[type], name))
            return error_set(error, DK_ERROR_INPUT, "%s: expected %s elements, found %s", path,
                             value_type_names[wanted], value_type_names[type]);
    }
    return error_set(error, DK_ERROR_INPUT, "%s: expected %s elements, found the NumPy type '%s'",
                     path, value_type_names[wanted], *name == '[' ? "record" : name);
}

static GBytes *read_npy(const char *path, GBytes *file, const DataRequest *request, GError **error)
{
    size_t file_size;
    const char *data = g_bytes_get_data(file, &file_size);
    NpyHeader header = {};
    if (!parse_header((const guint8 *)data, file_size, &header)) {
        error_set(error, DK_ERROR_INPUT, "%s: the .npy header is damaged", path);
        return nullptr;
    }
    const char *name = header.descr + strspn(header.descr, "<>|=");
    if (!g_strv_contains(npy_names[request->type], name)) {
        fail_npy_type(path, name, request->type, error);
        return nullptr;
    }
    size_t item_size = value_size(request->type) * (*name == 'c' ? 2 : 1);
    size_t size = file_size - header.data_offset;
    if (size % item_size || size / item_size != header.item_count) {
        error_set(error, DK_ERROR_INPUT,
                  "%s: the header promises %zu elements of %zu bytes, and %zu bytes follow it",
                  path, header.item_count, item_size, size);
        return nullptr;
    }
    bool reversed = size && header.rank > 1 && header.fortran_order != request->column_major;
    if (!reversed && header.descr[0] != '>' && header.data_offset % 16 == 0)
        return g_bytes_new_from_bytes(file, header.data_offset, size);
    char *elements = g_memdup2(data + header.data_offset, size);
    if (reversed)
        reverse_axes(&header, item_size, data + header.data_offset, elements);
    if (size && header.descr[0] == '>')
        swap_bytes(elements, size, value_size(request->type));
    return g_bytes_new_take(elements, size);
}

static bool has_extension(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *extension = g_ascii_strdown(dot ? dot : "", -1);
    return g_strv_contains(extensions, extension);
}

static bool check_size(const char *path, size_t size, const DataRequest *request, GError **error)
{
    size_t element_size = value_size(request->type);
    const char *type = value_type_names[request->type];
    if (request->count && size != request->count * element_size)
        return error_set(error, DK_ERROR_INPUT,
                         "%s is too %s: expected %zu %s elements (%zu bytes), found %zu bytes",
                         path, size < request->count * element_size ? "short" : "long",
                         request->count, type, request->count * element_size, size);
    if (size == 0 || size % element_size)
        return error_set(error, DK_ERROR_INPUT, "%s: expected whole %s elements, found %zu bytes",
                         path, type, size);
    return true;
}

GBytes *data_file_read(const char *path, const DataRequest *request, GError **error)
{
    if (has_extension(path,
                      (const char *[]){".txt", ".csv", ".npz", ".gz", ".pt", ".h5", nullptr})) {
        error_set(error, DK_ERROR_INPUT, "%s: expected a .npy file, or raw elements in a .bin file",
                  path);
        return nullptr;
    }
    /* A file that cannot be the right size is not worth reading. */
    struct stat status;
    size_t most = request->count * value_size(request->type) + 2 * NPY_HEADER_LIMIT_BYTES;
    bool named_npy = has_extension(path, (const char *[]){".npy", nullptr});
    if (request->count && !named_npy && stat(path, &status) == 0 && (size_t)status.st_size > most) {
        check_size(path, (size_t)status.st_size, request, error);
        return nullptr;
    }
    g_autoptr(GBytes) file = files_read(path, DATA_LIMIT_BYTES, error);
    if (!file)
        return nullptr;
    bool is_npy = strncmp(g_bytes_get_data(file, nullptr), NPY_MAGIC, NPY_MAGIC_BYTES) == 0;
    if (named_npy && !is_npy) {
        error_set(error, DK_ERROR_INPUT, "%s: expected a .npy file, found no .npy header", path);
        return nullptr;
    }
    g_autoptr(GBytes) elements = is_npy ? read_npy(path, file, request, error) : g_bytes_ref(file);
    if (!elements || !check_size(path, g_bytes_get_size(elements), request, error))
        return nullptr;
    return g_steal_pointer(&elements);
}

// The standard streams that cells are linked to.
#include <cstdio>
#include <istream>
#include <ostream>

extern "C" {
void jitmagic_write(int stream, const char* data, size_t size);
void jitmagic_write_wide(int stream, const wchar_t* text, size_t size);
void jitmagic_flush(void);
extern FILE* __wrap_stdin;
}

namespace {

void send(int stream, const char* data, size_t size) { jitmagic_write(stream, data, size); }
void send(int stream, const wchar_t* text, size_t size) { jitmagic_write_wide(stream, text, size); }

template <class Char>
class Forwarder : public std::basic_streambuf<Char> {
    using Traits = std::char_traits<Char>;

  public:
    explicit Forwarder(int stream) : stream_(stream) {}

  private:
    std::streamsize xsputn(const Char* data, std::streamsize size) override {
        send(stream_, data, size);
        return size;
    }

    typename Traits::int_type overflow(typename Traits::int_type code) override {
        Char character = code;
        if (code != Traits::eof()) xsputn(&character, 1);
        return Traits::not_eof(code);
    }

    int sync() override { return jitmagic_flush(), 0; }

    int stream_;
};

// It has no buffer of its own, so that cin and scanf can take turns.
class Reader : public std::streambuf {
    int underflow() override { return std::ungetc(std::getc(__wrap_stdin), __wrap_stdin); }
    int uflow() override { return last_ = std::getc(__wrap_stdin); }
    int pbackfail(int code) override {
        return std::ungetc(code == EOF ? last_ : code, __wrap_stdin);
    }

    int last_ = EOF;
};

Forwarder<char> out(1), err(2);
Forwarder<wchar_t> wide_out(1), wide_err(2);
Reader in;

template <class Char>
void reset(std::basic_ios<Char>& stream, std::basic_streambuf<Char>& buffer) {
    stream.rdbuf(&buffer);
    stream.copyfmt(std::basic_ostream<Char>(&buffer));
}

}  // namespace

extern "C" {
std::ostream __wrap__ZSt4cout(&out), __wrap__ZSt4cerr(&err), __wrap__ZSt4clog(&err);
std::wostream __wrap__ZSt5wcout(&wide_out), __wrap__ZSt5wcerr(&wide_err);
std::istream __wrap__ZSt3cin(&in);

void jitmagic_clear_input() { __wrap__ZSt3cin.clear(); }

// A cell starts afresh, without an earlier one's std::hex or error state.
void jitmagic_reset_streams() {
    reset(__wrap__ZSt4cout, out);
    reset(__wrap__ZSt4cerr, err);
    reset(__wrap__ZSt4clog, err);
    reset(__wrap__ZSt5wcout, wide_out);
    reset(__wrap__ZSt5wcerr, wide_err);
    reset(__wrap__ZSt3cin, in);
}
}

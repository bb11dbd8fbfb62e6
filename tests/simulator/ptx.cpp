// Parses and interprets the PTX of an `asm` statement.
#include <regex.h>

#include <algorithm>
#include <map>

#include "simulator.h"

namespace simulator {

struct Program : std::vector<Instruction> {};

namespace {

using std::string;

// Splits `text` at any of the separators, and drops the empty parts.
std::vector<string> split(const string& text, const char* separators) {
    std::vector<string> parts;
    for (size_t from = 0, to = 0; (from = text.find_first_not_of(separators, to)) != string::npos;) {
        to = text.find_first_of(separators, from);
        parts.push_back(text.substr(from, to - from));
    }
    return parts;
}

bool matches(const string& text, const string& pattern) {
    regex_t compiled;
    if (regcomp(&compiled, ("^(" + pattern + ")$").c_str(), REG_EXTENDED | REG_NOSUB) != 0) fail("invalid pattern");
    const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);
    return found;
}

const Opcode* definition_of(const string& opcode) {
    static std::map<string, const Opcode*> known;
    if (known.contains(opcode)) return known[opcode];
    for (const auto* table : {&SCALAR_OPCODES, &COPY_OPCODES, &MATRIX_OPCODES, &BARRIER_OPCODES}) {
        for (const Opcode& definition : *table) {
            if (!matches(opcode, definition.pattern)) continue;
            if (arch() < definition.min_arch) fail("%s needs sm_%d", opcode.c_str(), definition.min_arch);
            return known[opcode] = &definition;
        }
    }
    fail("%s is not simulated", opcode.c_str());
}

struct Parser {
    std::vector<string> constraints, locals;

    Operand operand(const string& text) const {
        if (text == "_" || text == "%%globaltimer") return {};
        if (text[0] == '%' && isdigit(text[1])) {
            const int index = stoi(text.substr(1));
            const string& constraint = constraints.at(index);
            const size_t plus = text.find('+');
            return {.kind = constraint.size() > 1 ? Operand::OUTPUT : Operand::INPUT,
                    .index = index,
                    .bytes = constraint.back() == 'h' ? 2 : strchr("rf", constraint.back()) ? 4 : 8,
                    .constant = plus == string::npos ? 0 : stoull(text.substr(plus + 1), nullptr, 0)};
        }
        if (text.starts_with("0f")) return {.constant = stoull(text.substr(2), nullptr, 16)};
        if (isdigit(text[0]) || text[0] == '-') return {.constant = stoull(text, nullptr, 0)};
        const size_t index = std::ranges::find(locals, text) - locals.begin();
        if (index == locals.size()) fail("operand %s is not simulated", text.c_str());
        return {.kind = Operand::LOCAL, .index = int(index)};
    }

    std::vector<std::vector<Operand>> operands(const string& text) const {
        std::vector<std::vector<Operand>> found;
        int depth = 0;
        for (const string& part : split(text, ",")) {
            if (depth == 0) found.emplace_back();
            for (char letter : part) depth += (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
            for (const string& name : split(part, "[]{}|")) found.back().push_back(operand(name));
        }
        return found;
    }

    Program program(const string& text) {
        Program program;
        std::map<string, size_t> labels;
        std::map<size_t, string> branches;
        for (const string& line : split(text, ";")) {
            const auto all = split(line.substr(std::min(line.find_first_not_of("{} \n\t"), line.size())), " \n\t");
            auto word = all.begin();
            for (; word != all.end() && word->ends_with(':'); ++word) labels[split(*word, ":")[0]] = program.size();
            if (word == all.end() || *word == "}") continue;
            Instruction instruction;
            if (word->starts_with('@')) {
                instruction.skipped_if = word->starts_with("@!");
                instruction.guard = operand(split(*word++, "@!")[0]);
            }
            instruction.opcode = *word++;
            instruction.words = split(instruction.opcode, ".");
            if (instruction.has("reg")) ++word;
            string rest;
            while (word != all.end()) rest += *word++;
            if (instruction.has("reg")) {
                for (const string& name : split(rest, ",")) locals.push_back(name);
                if (locals.size() > std::size(Thread().locals)) fail("too many registers in %s", text.c_str());
                continue;
            }
            if (instruction.has("bra")) {
                branches[program.size()] = rest;
            } else {
                instruction.definition = definition_of(instruction.opcode);
                instruction.operands = operands(rest);
            }
            program.push_back(instruction);
        }
        for (const auto& [at, label] : branches) program[at].target = labels.at(label);
        return program;
    }
};

}  // namespace

bool Instruction::has(std::string_view word) const { return std::ranges::find(words, word) != words.end(); }

void* Thread::place(const Operand& operand) {
    if (operand.kind == Operand::INPUT) fail("an input is written");
    return operand.kind == Operand::OUTPUT ? (void*)arguments[operand.index] : &locals[operand.index];
}

u64 Thread::get(const Operand& operand) {
    if (operand.kind == Operand::LITERAL) return operand.constant;
    const void* from = operand.kind == Operand::INPUT ? &arguments[operand.index] : place(operand);
    u64 bits = 0;
    operand.bytes == 4 ? memcpy(&bits, from, 4) : memcpy(&bits, from, operand.bytes);
    return bits + operand.constant;
}

void Thread::set(int operand, int part, u64 bits) {
    const Operand& to = at->operands.at(operand).at(part);
    if (to.kind != Operand::LITERAL) memcpy(place(to), &bits, to.bytes);
}

void execute(Statement& statement, const u64* arguments) {
    if (!statement.parsed) {
        statement.parsed = new Program(Parser{split(statement.constraints, ",")}.program(statement.text));
    }
    const Program& program = *statement.parsed;
    Thread& thread = current_thread();
    thread.arguments = arguments;
    for (size_t next = 0; next < program.size();) {
        const Instruction& instruction = *(thread.at = &program[next++]);
        if (bool(thread.get(instruction.guard)) == instruction.skipped_if) continue;
        if (!instruction.definition) {
            next = instruction.target;
        } else if (instruction.definition->width == 1) {
            instruction.definition->run({&thread, 1});
        } else {
            converge();
        }
    }
    thread.at = nullptr;
}

}  // namespace simulator
